"""A simulator as Lean functions on rows, each the channels at one position, in an ordered field."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NoReturn

from attnproof.models.circuits.simulator import TOKEN_CHANNELS, Simulator
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import Runner, run_embedding, run_layers, run_readout
from attnproof.models.terms.node import Op, Term, lift, variable, walk
from attnproof.models.transformer.heads import FULL, Head, key_slot, query_slot
from attnproof.models.transformer.model import LENGTH, POSITION
from attnproof.verify.lean.channels import at_key
from attnproof.verify.lean.syntax import Names, NotExportableError, Printer, listed, replaced
from attnproof.verify.simulators.tokens import fan_ins

KINDS = {"input": "source", "add": "add", "mul": "mul", "sign": "sign"}
_MOST_OPERANDS = 5_000


class Rows(Runner[Term]):
    """A column is a term over the fields of the row `x` and the names bound so far."""

    def __init__(self, simulator: Simulator) -> None:
        model, plan = simulator.round, plan_of(simulator.round)
        _refuse_what_rows_cannot_say(simulator)
        self._names, self._known = Names(), dict[Term, str]()
        self._bindings: list[str] = []
        self._expanded: dict[str, Term] = {}  # what each name stands for, over the fields
        self.fields = {channel: self._names.fresh(channel) for channel in model.channels}
        self.written: set[str] = set()  # the fields that a layer changes
        self.heads: list[tuple[str, Head, str]] = []  # each with its layer and its score
        self.layers = [f"layer{k + 1}" for k in range(len(model.layers))]
        self._sources = [f"structure Row (K : Type) where ({' '.join(self.fields.values())} : K)"]

        token = dict.fromkeys(model.channels, lift(0))
        token |= {channel: self._column(f"token.{channel}") for channel in TOKEN_CHANNELS}
        fields = self._assigned(run_embedding(plan, token, self), {})
        self._define("embed (token : Token K) : Row K", f"{{ {fields} }}")
        row = {channel: self._column(f"x.{name}") for channel, name in self.fields.items()}
        self._known |= {at_key(row[channel]): f"y.{name}" for channel, name in self.fields.items()}
        for k, name in enumerate(self.layers):
            self._layer = name
            after = run_layers(plan, row, self, slice(k, k + 1))
            self.written |= {self.fields[c] for c in row if after[c] is not row[c]}
            result = f"{{ x with {fields} }}" if (fields := self._assigned(after, row)) else "x"
            self._define(f"{name} (rows : List (Row K)) (x : Row K) : Row K", result)
        self._define("output (x : Row K) : K", self._text(*run_readout(plan, row, self)))
        self._define("model : Simulator K (Row K)", f"⟨embed, {listed(self.layers)}, output⟩")
        self._sources.append(_handles(simulator))

    @property
    def source(self) -> str:
        return "\n\n".join(self._sources)

    def _column(self, text: str) -> Term:
        self._known[variable(text)] = text
        return variable(text)

    def _text(self, term: Term) -> str:
        return Printer(self._known, number="K").bare(term)

    def _assigned(self, after: Mapping[str, Term], before: Mapping[str, Term]) -> str:
        changed = [channel for channel in self.fields if after[channel] is not before.get(channel)]
        return ", ".join(f"{self.fields[c]} := {self._text(after[c])}" for c in changed)

    def _define(self, signature: str, result: str) -> None:
        self._sources.append("\n  ".join([f"def {signature} :=", *self._bindings, result]))
        self._bindings = []

    def _bind(self, wish: str, text: str) -> Term:
        name = self._names.fresh(wish.replace(".", "_"))
        self._bindings.append(f"let {name} : K := {text}")
        return self._column(name)

    def map(self, step: Map, stream: Mapping[str, Term]) -> Sequence[Term]:
        columns = []
        for name, term in zip(step.names, replaced(step.reads, stream), strict=True):
            if term.op in (Op.VAR, Op.CONST):
                columns.append(term)
            else:
                columns.append(self._bind(name, self._text(term)))
                (self._expanded[columns[-1].payload],) = replaced([term], self._expanded)
        return columns

    def attend(self, step: Attend, stream: Mapping[str, Term]) -> Sequence[Term]:
        head = step.head
        queries, keys, values = (
            replaced(replaced(terms, stream), self._expanded)
            for terms in (head.query, head.key, head.values.values())
        )
        slots = {query_slot(k).payload: x for k, x in enumerate(queries)}
        slots |= {key_slot(k).payload: at_key(x) for k, x in enumerate(keys)}
        score = self._text(*replaced([head.score], slots))
        name = self._names.fresh(f"{head.name}_score")
        self.heads.append((self._layer, head, name))
        self._sources.append(f"def {name} (x y : Row K) : K :=\n  {score}")
        pooled = f"attend .{head.pooling} rows ({name} x) fun y =>"
        return [
            self._bind(wish, f"{pooled} {self._text(at_key(value))}")
            for wish, value in zip(step.names, values, strict=True)
        ]

    def scan(self, step: Scan, stream: Mapping[str, Term]) -> NoReturn:
        raise NotExportableError(f"the head {step.head.name} is recurrent")


def _refuse_what_rows_cannot_say(simulator: Simulator) -> None:
    model = simulator.round
    terms, heads = walk(model.terms()), [x for x in model.heads() if isinstance(x, Head)]
    faults = {
        f"has more than {_MOST_OPERANDS:,} weights": sum(len(x.args) for x in terms)
        > _MOST_OPERANDS,
        "limits the length": model.min_length > 1 or model.max_length is not None,
        "reads positions": model.embedding.position_table is not None
        or any(x is POSITION or x is LENGTH for x in terms),
        "has a mask": any(head.mask != FULL for head in heads),
        "uses softmax": any(head.pooling == "softmax" for head in heads),
        "has a value that may be undefined": any(x.partial for x in terms),
        "takes a remainder": any(x.op is Op.MOD for x in terms),
    }
    for fault, found in faults.items():
        if found:
            raise NotExportableError(f"the simulator {model.name} {fault}")


def _handles(simulator: Simulator) -> str:
    allowed = fan_ins(simulator)
    cases = "".join(
        f"\n  | .{name}, fanIn => {'True' if ks is None else f'fanIn ∈ {ks}'}"
        for kind, name in KINDS.items()
        for ks in [allowed.get(kind, [])]
    )
    return f"def handles : Kind → Nat → Prop{cases}"
