"""A transformer as channels, each a Lean function of the word `w` and the position `i`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from attnproof.models.numbers import Rational
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import Runner, run_embedding, run_layers, run_readout
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, Term, flag, lift, names_in, node, variable, walk
from attnproof.models.transformer.heads import (
    CAUSAL,
    FULL,
    OFFSET,
    Head,
    Mask,
    key_slot,
    query_slot,
)
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer
from attnproof.verify.lean.formal import formal_text, is_formal
from attnproof.verify.lean.syntax import (
    Names,
    NotExportableError,
    Printer,
    comment,
    conjunction,
    constructor,
    listed,
    nonzero_divisors,
    numeral,
    replaced,
)

AT_KEY = "@key:"  # before a variable's name: its value at the attended position
STRICT = Mask(max_offset=-1)
_MASKS = {FULL: "full", CAUSAL: "causal", STRICT: "strict"}
_MOST_OPERANDS = 60_000


@dataclass(frozen=True, eq=False)
class Embedded:
    """The value at each letter and marker."""

    table: Mapping[Token, Rational]


@dataclass(frozen=True, eq=False)
class Attended:
    """`score` reads channels at the query, at the key, and the offset."""

    pooling: str
    mask: Mask
    score: Term
    value: Term


@dataclass(frozen=True, eq=False)
class Carried:
    """A part of a recurrent head's state before a position. `step` is its value after it."""

    start: Term
    step: Term


# A term is position-wise. None stands for a channel that only evaluation can follow.
Channel = Embedded | Attended | Carried | Term | None


def at_key(term: Term) -> Term:
    return replaced([term], {name: variable(AT_KEY + name) for name in names_in([term])})[0]


def mask_text(mask: Mask) -> str:
    if mask in _MASKS:
        return _MASKS[mask]
    offsets = None if mask.offsets is None else listed(map(str, sorted(mask.offsets)))
    given = {"maxOffset": mask.max_offset, "minOffset": mask.min_offset, "offsets": offsets}
    fields = [f"{name} := some ({x})" for name, x in given.items() if x is not None]
    return f"({{ {', '.join([*fields, f'hiddenLast := {mask.hidden_last}'])} }} : Mask)"


class Channels(Runner[Term]):
    """A column is a constant, or a variable that bears a channel's Lean name."""

    def __init__(self, model: Transformer, letters: Sequence[Token], names: Names) -> None:
        if sum(len(term.args) for term in walk(model.terms())) > _MOST_OPERANDS:
            raise NotExportableError(f"{model.name} has more than {_MOST_OPERANDS:,} weights")
        embedding, plan = model.embedding, plan_of(model)
        self.model, self._letters, self._names = model, letters, names
        self.meanings: dict[str, Channel] = {}
        self.tabled: dict[str, Term] = {}  # of each channel with a position table, the rest of it
        self.formal: set[Term] = set()  # the channels that depend on exp, here and at the key
        self.conditions: list[Term] = []  # for being defined, at each position
        self.pair_conditions: list[str] = []  # the same, over the keys that position i sees
        self._sources = [comment(f"The model {model.name}.")]
        markers = len(embedding.prefix) + len(embedding.suffix)
        self.size = f"(w.length + {markers})" if markers else "w.length"
        self._word = "List (List Rat)" if embedding.alphabet is None else "List Letter"
        stream = {channel: self._embedded(channel) for channel in model.channels}
        stream |= {POSITION.payload: POSITION, LENGTH.payload: LENGTH}
        stream = run_layers(plan, run_embedding(plan, stream, self), self)
        everywhere = len(self.conditions)
        self.outputs = run_readout(plan, stream, self)
        self.output_conditions = self.conditions[everywhere:]  # at the read positions only
        del self.conditions[everywhere:]
        self.defined = self._definedness()

    @property
    def source(self) -> str:
        return "\n".join(self._sources)

    def known(self, terms: Iterable[Term], i: str = "i", w: str = "w") -> dict[Term, str]:
        """The text of each variable in the terms, at position `i`."""
        known = {OFFSET: f"((j : Rat) - ({i} : Nat))"}
        for term in walk(terms):
            if term.op in (Op.VAR, Op.FLAG) and term is not OFFSET:
                name = term.payload.removeprefix(AT_KEY)
                place = i if name == term.payload else "j"
                if name == POSITION.payload:
                    known[term] = f"((({place} : Nat) : Rat) + 1)"
                elif name == LENGTH.payload:
                    known[term] = f"(({self.size.replace('w', w)} : Nat) : Rat)"
                elif name in self.meanings:
                    known[term] = f"({name} {w} {place})"
        return known

    def printer(self, terms: Iterable[Term], i: str = "i", w: str = "w") -> Printer:
        return Printer(self.known(terms, i, w))

    def text(self, term: Term, i: str = "i", w: str = "w") -> str:
        if is_formal(term, self.formal):
            raise NotExportableError(f"{self.model.name} divides by a value that depends on exp")
        return self.printer([term], i, w)(term)

    def formal_text(self, term: Term, i: str = "i", w: str = "w") -> str:
        return formal_text(term, self.known([term], i, w), self.formal)

    def function(self, term: Term, i: str = "i") -> str:
        """A term over the query `i` and the key, as a function of the key."""
        return f"(fun (j : Nat) => {self.printer([term], i).bare(term)})"

    def visible(self, mask: Mask, i: str = "i") -> str:
        return f"({mask_text(mask)}.visible {self.size} {i})"

    def _define(self, wish: str, body: str, meaning: Channel, sort: str = "Rat") -> Term:
        if wish.startswith("@output"):
            wish = f"{self.model.name}_output"
        name = self._names.fresh(wish)
        keyword = "abbrev" if sort == "Prop" else "def"
        self._sources.append(f"{keyword} {name} (w : {self._word}) (i : Nat) : {sort} :=\n  {body}")
        self.meanings[name] = meaning
        column = (flag if isinstance(meaning, Term) and meaning.is_bool else variable)(name)
        if sort == "Formal":
            self.formal |= {column, at_key(column)}
        return column

    def _mapped(self, name: str, term: Term) -> Term:
        if term.op is Op.CONST or (term.op is Op.VAR and term.payload in self.meanings):
            return term
        if is_formal(term, self.formal):
            return self._define(name, self.formal_text(term), term, "Formal")
        body = self.printer([term]).bare(term)
        return self._define(name, body, term, "Prop" if term.is_bool else "Rat")

    def _embedded(self, channel: str) -> Term:
        embedding = self.model.embedding
        table = {token: row.get(channel, 0) for token, row in embedding.table.items()}
        before, after = (
            listed(numeral(table[token]) for token in markers)
            for markers in (embedding.prefix, embedding.suffix)
        )
        if embedding.alphabet is not None:
            rows = (f"| .{constructor(c)} => {numeral(table.get(c, 0))}" for c in self._letters)
            entry = f"(fun {' '.join(rows)})"
        elif channel in embedding.inputs:
            entry = f"(·.getD {embedding.inputs.index(channel)} 0)"
        else:
            entry = "(fun _ => 0)"
        column = lift(0)
        if any(table.values()) or channel in embedding.inputs:
            meaning = None if embedding.alphabet is None else Embedded(table)
            column = self._define(channel, f"embed {before} {entry} {after} w i", meaning)
        added = [row.get(channel, lift(0)) for row in embedding.position_table or ()]
        if all(x is lift(0) for x in added):
            return column
        self.conditions += nonzero_divisors(added)
        body = f"{self.text(column)} + {listed(map(self.text, added))}.getD i 0"
        tabled = self._define(channel, body, None)
        self.tabled[tabled.payload] = column
        return tabled

    def _read(self, terms: Iterable[Term], stream: Mapping[str, Term]) -> list[Term]:
        read = replaced(terms, stream)
        self.conditions += nonzero_divisors(read)
        return read

    def map(self, step: Map, stream: Mapping[str, Term]) -> Sequence[Term]:
        return list(map(self._mapped, step.names, self._read(step.reads, stream)))

    def attend(self, step: Attend, stream: Mapping[str, Term]) -> Sequence[Term]:
        head = step.head
        slots = {query_slot(k).payload: x for k, x in enumerate(self._read(head.query, stream))}
        keys = self._read(head.key, stream)
        slots |= {key_slot(k).payload: at_key(x) for k, x in enumerate(keys)}
        score, *conditions = replaced([head.score, *nonzero_divisors([head.score])], slots)
        visible = self.visible(head.mask)
        self.pair_conditions += [f"(∀ j : Nat, j ∈ {visible} → {self.text(x)})" for x in conditions]
        pooling, columns = self._pooling(head, score), []
        for name, value in zip(step.names, self._read(head.values.values(), stream), strict=True):
            meaning = Attended(pooling, head.mask, score, value)
            if pooling == "softmax" or is_formal(value, self.formal):
                body = self._formal_head(pooling, visible, score, at_key(value))
                columns.append(self._define(name, body, meaning, "Formal"))
                continue
            body = f"attend .{pooling} {visible} {self.function(score)}"
            body += f"\n    {self.function(at_key(value))}"
            columns.append(self._define(name, body, meaning))
        return columns

    def _pooling(self, head: Head, score: Term) -> str:
        ranks = any(x.startswith(AT_KEY) or x == OFFSET.payload for x in names_in([score]))
        if head.pooling != "softmax" and is_formal(score, self.formal):
            raise NotExportableError(f"the hard head {head.name} has scores that depend on exp")
        if head.pooling != "softmax" or ranks or is_formal(score, self.formal):
            return head.pooling
        self._sources.append("-- Softmax gives equal scores equal weights, so this is an average.")
        return "average"

    def _formal_head(self, pooling: str, visible: str, score: Term, value: Term) -> str:
        values = f"\n    (fun (j : Nat) => {self.formal_text(value)})"
        if pooling == "softmax":
            return f"Formal.softmax {visible} (fun (j : Nat) => {self.formal_text(score)}){values}"
        if pooling == "product":
            raise NotExportableError("a head multiplies values that depend on exp")
        chosen = {"leftmost": ".head?.toList", "rightmost": ".getLast?.toList"}.get(pooling, "")
        return f"Formal.mean ((best {self.function(score)} {visible}){chosen}){values}"

    def scan(self, step: Scan, stream: Mapping[str, Term]) -> Sequence[Term]:
        """The state is a list of numbers, in which a condition is 1 or 0."""
        head = step.recurrence
        signals = self._read(head.signals, stream)
        if any(is_formal(x, self.formal) for x in signals):
            raise NotExportableError(f"the recurrent head {head.name} reads a softmax")
        held = [variable(f"@held:{k}") for k in range(len(head.start))]
        state = [lift(x == 1) if y.is_bool else x for x, y in zip(held, head.start, strict=True)]
        slots = dict(zip(head.slots, [*state, *signals], strict=True))
        starts, steps = (
            [node(Op.INDICATOR, (x,)) if x.is_bool else x for x in replaced(terms, slots)]
            for terms in (head.start, head.step)
        )
        place, seen = "j", "i"
        if head.backward:
            place, seen = f"({self.size} - 1 - j)", f"({self.size} - 1 - i)"
        show = Printer(
            self.known(steps, place) | {x: f"(s.getD {k} 0)" for k, x in enumerate(held)}
        )
        name = self._names.fresh(f"{head.name}_state")
        self._sources.append(
            f"def {name} (w : {self._word}) (i : Nat) : List Rat :=\n"
            f"  scan {listed(map(show, starts))} (fun s j => {listed(map(show, steps))}) {seen}"
        )
        parts = {
            x.payload: self._define(f"{head.name}_before", f"({name} w i).getD {k} 0", None)
            for k, x in enumerate(held)
        }
        for part, start, after in zip(
            parts.values(), starts, self._read(steps, parts), strict=True
        ):
            self.meanings[part.payload] = None if head.backward else Carried(start, after)
        outputs = self._read(replaced(head.outputs.values(), slots), parts)
        return list(map(self._mapped, step.names, outputs))

    def _definedness(self) -> str | None:
        """The name of the condition that no divisor before the read-out is 0, if there is one."""
        self.conditions = list(dict.fromkeys(self.conditions))
        parts = [*map(self.text, self.conditions), *self.pair_conditions]
        if not parts:
            return None
        name = self._names.fresh(f"{self.model.name}_defined")
        self._sources.append(
            f"abbrev {name} (w : {self._word}) : Prop :=\n"
            f"  ∀ i : Nat, i < {self.size} → {conjunction(parts)}"
        )
        return name
