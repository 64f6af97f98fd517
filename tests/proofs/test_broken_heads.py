"""An entry about a head must run the model's own semantics, and say what a dead head cannot do."""

import json
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import pytest

from attnproof.models.domains import symbolic
from attnproof.models.plan import lowering, steps
from attnproof.models.replay import transformer as plain
from attnproof.models.terms.node import lift
from attnproof.verify import About, Argument, Compilation, prove
from attnproof.verify.cli.targets import catalogue
from attnproof.verify.methods import compilation
from attnproof.verify.problems.sizes import AllLengths
from attnproof.verify.runtime.limits import InternalError

RECORDED = json.loads((Path(__file__).parents[1] / "data" / "catalogue.json").read_text())
PROVED = {x.name: x for x in catalogue() if RECORDED[x.name] in ("decided", "given")}

WITHOUT_A_MODELS_HEAD = {
    "circuits/relu-approximates",
    "parity/one-head-majority-lemma",
    "preisach/efo-beyond-pal",
    "preisach/max-in-constant-depth",
    "preisach/max-in-constant-depth-all-sizes",
    "preisach/positions-by-aggregation",
    "preisach/return-point-memory",
    # The heads' outputs are its inputs.
    "preisach/network-equals-table",
    # No weights compute PARITY, which is true of dead heads too.
    "parity/one-layer-heads",
    "parity/one-head-small",
    "parity/one-head-sensitivity",
    # Two formulas are compared.
    "parity/one-layer-elimination",
}
ONLY_ATTENTION = {"preisach/range-by-attention"}


def named(prefix, *parts):
    about_heads = [name for name in PROVED if name not in WITHOUT_A_MODELS_HEAD]
    return [x for x in about_heads if x.startswith(prefix) and x.endswith(parts or "")]


ABOUT = {
    "relay": [name for name in named("preisach/") if name not in ONLY_ATTENTION],
    "average": named("circuits/", "u7", "s9", "d9", "bound", "product", "all-lengths"),
    "product": named("circuits/", "u7", "product", "all-lengths"),
    "leftmost": [*named("circuits/", "h8", "leftmost", "all-lengths"), *ONLY_ATTENTION],
    "rightmost": ["circuits/upper-bound-all-lengths", "preisach/relay-is-attention"],
    "softmax": named("parity/"),
}


def break_relays(monkeypatch):
    working = steps._relays
    monkeypatch.setattr(
        steps, "_relays", lambda head: replace(working(head), outputs={head.output: lift(0)})
    )
    monkeypatch.setattr(plain, "follow_relays", lambda head, rows: [[plain.ZERO] for _ in rows])


def break_pooling(monkeypatch, pooling, *, translated):
    def dead(head):
        zeros = dict.fromkeys(head.values, lift(0))
        return replace(head, values=zeros) if head.pooling == pooling else head

    attend = plain._attend
    monkeypatch.setattr(plain, "_attend", lambda head, *rest: attend(dead(head), *rest))
    # A dead head in the plan would be translated too, and rightly equal its circuit or formula.
    if not translated:
        monkeypatch.setattr(lowering, "Attend", lambda head, names: steps.Attend(dead(head), names))
    working = symbolic.pool_chosen
    for module in (symbolic, compilation):
        monkeypatch.setattr(
            module,
            "pool_chosen",
            lambda kind, *rest: 0 if kind == pooling else working(kind, *rest),
        )


def is_proved(claim):
    small = {k: sorted(x)[:5] for k, x in claim.sizes.items() if not isinstance(x, AllLengths)}
    method = None
    if isinstance(claim, Compilation):  # a search for its counterexample is slow
        method, small = "by-operation", {"length": [2]}
    try:
        return prove(claim, small, method=method, jobs=1).proved
    except InternalError:
        return False


def test_every_proved_entry_is_accounted_for():
    assert WITHOUT_A_MODELS_HEAD.union(*ABOUT.values()) == PROVED.keys()


@pytest.mark.parametrize(("kind", "name"), [(kind, x) for kind in ABOUT for x in ABOUT[kind]])
def test_an_entry_is_not_proved_once_its_heads_return_0(kind, name, monkeypatch):
    for cache in ("_plans", "_layers"):
        monkeypatch.setattr(lowering, cache, WeakKeyDictionary())
    if kind == "relay":
        break_relays(monkeypatch)
    else:
        break_pooling(monkeypatch, kind, translated="upper-bound" in name or "polynomials" in name)
    # To save time: an entry fails with its claim unaudited, and an argument with its first part.
    claim = getattr(PROVED[name], "inner", PROVED[name])
    first = [Argument(About(name), claim.obligations()[:1])] if isinstance(claim, Argument) else []
    assert not all(map(is_proved, [*first, claim]))
