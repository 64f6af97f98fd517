"""Each kind of claim about one word, as a function of a word of unknown length."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from attnproof.models.terms.node import Term, Value
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.conformance import Conformance
from attnproof.verify.claims.equivalence import ModelEquivalence
from attnproof.verify.claims.function import FunctionClaim
from attnproof.verify.claims.open_claims import BUILT_IN
from attnproof.verify.claims.specs import SPECS
from attnproof.verify.lean.open_words import OpenWord
from attnproof.verify.lean.syntax import NotExportableError
from attnproof.verify.lean.unsized import Body
from attnproof.verify.problems.spaces import Space, Words
from attnproof.verify.tracing.misuse import watching
from attnproof.verify.tracing.user_code import user_code


def body_of(claim: Claim) -> tuple[Words, Body]:
    """Only these very types, since a subclass may say more than they do."""
    if type(claim) is Conformance:
        return _words([claim.space]), partial(_conforms, claim)
    if type(claim) is ModelEquivalence:
        space = _words([*claim.spaces.values()])
        return space, lambda w: (True, _paired(claim.first(w), claim.second(w), claim.close))
    if type(claim) is FunctionClaim and not claim.plain:
        return _words([*claim.spaces.values()]), partial(_traced, claim)
    raise NotExportableError("there is no Lean statement for this kind of claim")


def _words(spaces: list[Space]) -> Words:
    if len(spaces) != 1 or type(spaces[0]) is not Words:
        raise NotExportableError("its argument is not one word over a finite alphabet")
    return spaces[0]


def _traced(claim: FunctionClaim, w: OpenWord) -> tuple[Value, Value]:
    trace = claim.trace(dict.fromkeys(claim.spaces, w))
    if trace.calls:
        raise NotExportableError(f"{trace.calls[0].model.name} is called on a list")
    return trace.assumptions, trace.goal


def _paired(got: Any, wanted: Any, agree: Callable[[Any, Any], Term]) -> Term:
    if not isinstance(got, OpenWord) and not isinstance(wanted, OpenWord):
        return agree(got, wanted)
    if not isinstance(got, OpenWord):
        raise NotExportableError("its two sides are not read at the same positions")
    return got.paired(wanted if isinstance(wanted, OpenWord) else got.each(lambda _: wanted), agree)


def _conforms(claim: Conformance, w: OpenWord) -> tuple[Value, Value]:
    spec = claim.spec
    form: Any = (SPECS.get(spec.name) is spec and BUILT_IN.get(spec.name)) or spec.symbolic
    if form is None:
        raise NotExportableError("its specification is Python that can be run, but not traced")
    with user_code(), watching():
        wanted = w.sorted() if form is BUILT_IN["sort"] else form(w)
    if wanted is NotImplemented or wanted is None or isinstance(wanted, list | tuple):
        raise NotExportableError(f"{spec.name} has no form for a word of unknown length")
    agrees = claim.problem({"length": max(w.reading.least, 1)}).agrees
    got = claim.model(w)
    if isinstance(got, OpenWord) and not isinstance(wanted, OpenWord) and not spec.broadcasts:
        raise NotExportableError(f"{spec.name} gives one value, and the model one at each position")
    return True, _paired(got, wanted, agrees)
