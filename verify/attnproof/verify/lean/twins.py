"""Each channel again, as a function of a few tallies in place of the word: its twin.

Lean checks that a twin has its channel's value, so nothing here is trusted. A rational channel
that reads only its own letter and position is local, and twins take its value as an argument.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, Term, names_in, variable, walk
from attnproof.models.transformer.heads import FULL, OFFSET, Mask
from attnproof.models.transformer.model import LENGTH, POSITION
from attnproof.verify.lean.channels import AT_KEY, Attended, Channels, Embedded, at_key, mask_text
from attnproof.verify.lean.formal import formal_text
from attnproof.verify.lean.syntax import NotExportableError, Printer, conjunction, listed

FIELD = """\
set_option linter.unusedSectionVars false
variable {K : Type} [Lean.Grind.Field K] [LE K] [LT K] [Std.LawfulOrderLT K]
  [Std.IsLinearOrder K] [Lean.Grind.OrderedRing K] {E : K → K}"""


@dataclass(frozen=True)
class Bag:
    """How many of the positions that a head sees have each list of values of these channels."""

    mask: Mask
    features: tuple[str, ...]


@dataclass(frozen=True)
class Needs:
    """What a twin takes, beside the length."""

    channels: tuple[str, ...] = ()  # local ones
    bags: tuple[Bag, ...] = ()
    place: bool = False  # the position itself, for a mask or an offset

    def __or__(self, other: Needs) -> Needs:
        channels, bags = (*self.channels, *other.channels), (*self.bags, *other.bags)
        place = self.place or other.place
        return Needs(tuple(dict.fromkeys(channels)), tuple(dict.fromkeys(bags)), place)


@dataclass(frozen=True)
class Setting:
    """The text of a twin's arguments."""

    length: str
    place: str
    channel: Callable[[str], str]
    tally: Callable[[Bag], str]


class Twins:
    def __init__(self, channels: Channels, letters: Sequence[Token]) -> None:
        self.channels, self.letters = channels, letters
        self.before = len(channels.model.embedding.prefix)
        self.sources: list[str] = []
        self.bags: dict[Bag, str] = {}
        self.bag_of: dict[str, Bag] = {}  # for each head that has one
        self.needs = {POSITION.payload: Needs((POSITION.payload,)), LENGTH.payload: Needs()}
        # For each local channel, whether it reads its letter.
        self.local = {POSITION.payload: False, LENGTH.payload: False}
        self._numbers = {name: k for k, name in enumerate([*self.local, *channels.meanings])}
        self._rules: dict[str, list[str]] = {POSITION.payload: [], LENGTH.payload: []}

    def size(self, length: str) -> str:
        return self.channels.size.replace("w.length", length)

    def of(self, names: Iterable[str]) -> Needs:
        """Defines their twins, and says what those take together."""
        needs = Needs()
        for name in names:
            if name not in self.needs:
                self._define(name)
            needs |= self.needs[name]
        return needs

    def rules(self, names: Iterable[str]) -> list[str]:
        """They rewrite these channels, on the word `w`, to their twins."""
        return [rule for name in names for rule in self._rules[name]]

    def text(self, name: str, setting: Setting) -> str:
        if name == LENGTH.payload:
            return f"(({self.size(setting.length)} : Nat) : Rat)"
        if name in self.local:
            return setting.channel(name)
        needs = self.needs[name]
        arguments = [setting.length, *[setting.place] * needs.place]
        arguments += [*map(setting.channel, needs.channels), *map(setting.tally, needs.bags)]
        return f"(twin{self._numbers[name]} {' '.join(arguments)})"

    def at(self, length: str, place: str, letter: str, tally: Callable[[Bag], str]) -> Setting:
        """A local channel is run on a word that has this one letter throughout."""

        def channel(name: str) -> str:
            if name == POSITION.payload:
                return f"((({place} : Nat) : Rat) + 1)"
            own = letter if self.local[name] else "default"
            return f"({name} (List.replicate {length} {own}) {place})"

        return Setting(length, place, channel, tally)

    def bag_text(self, bag: Bag, length: str, place: str) -> str:
        return f"({self.bags[bag]} {length} {0 if bag.mask == FULL else place})"

    def definedness(self, length: str, tally: Callable[[Bag], str]) -> str:
        conditions = self.channels.conditions
        needs = self.of(names_in(conditions))
        if self.channels.pair_conditions or self.reads_letter(needs) or _is_masked(needs):
            raise NotExportableError("where it is defined depends on more than counts")
        show = Printer(self._known(conditions, self.at(length, "i", "default", tally)))
        return f"(∀ i : Nat, i < {self.size(length)} → {conjunction(map(show, conditions))})"

    def reads_letter(self, needs: Needs) -> bool:
        return any(self.local[name] for name in needs.channels)

    def _known(
        self, terms: Iterable[Term], query: Setting, key: Setting | None = None
    ) -> dict[Term, str]:
        known = {OFFSET: "((j : Rat) - (i : Nat))"}
        for term in walk(terms):
            if term.op in (Op.VAR, Op.FLAG) and term is not OFFSET:
                name = term.payload.removeprefix(AT_KEY)
                known[term] = self.text(name, query if key is None or name == term.payload else key)
        return known

    def _define(self, name: str) -> None:
        meaning, formal = self.channels.meanings[name], variable(name) in self.channels.formal
        if isinstance(meaning, Attended):
            self._head(name, meaning, formal=formal)
        elif isinstance(meaning, Embedded):
            varies = len({meaning.table.get(c, 0) for c in self.letters}) > 1
            constant = "embed_length length (fun a b => by cases a <;> cases b <;> rfl) i"
            self._local(name, "embed_letter length same" if varies else constant, varies=varies)
        elif name in self.channels.tabled:
            operands = names_in([self.channels.tabled[name]])
            varies = self.reads_letter(self.of(operands))
            agree = self._agreements(operands)
            self._local(name, f"congrArg (· + _) {agree[0]}" if agree else "rfl", varies=varies)
        elif not isinstance(meaning, Term):
            raise NotExportableError("a recurrent head depends on the order of the letters")
        else:
            self._mapped(name, meaning, formal=formal)

    def _agreements(self, names: Iterable[str]) -> list[str]:
        own = (name for name in names if name in self.channels.meanings)
        return [f"(agree{self._numbers[x]} length i{' same' * self.local[x]})" for x in own]

    def _local(self, name: str, proof: str, *, varies: bool) -> None:
        number, index = self._numbers[name], f"i - {self.before}"
        self.local[name], self.needs[name] = varies, Needs((name,))
        self._rules[name] = [f"same{number} w"]
        same = f" (same : w[{index}]? = v[{index}]?)" * varies
        self.sources += [
            f"theorem agree{number} {{w v : List Letter}} (length : w.length = v.length)"
            f" (i : Nat){same} :\n    {name} w i = {name} v i :=\n  {proof}",
            f"theorem same{number} (w : List Letter) (i : Nat) :\n"
            f"    {name} w i = {self.text(name, self._on_word())} :=\n"
            f"  agree{number} List.length_replicate.symm i{' (same_letter w _)' * varies}",
        ]

    def _mapped(self, name: str, term: Term, *, formal: bool) -> None:
        operands = names_in([term])
        needs = self.of(operands)
        if not formal and not term.is_bool and all(x in self.local for x in operands):
            proof = f"by simp only {listed([name, 'length', *self._agreements(operands)])}"
            self._local(name, proof, varies=self.reads_letter(needs))
            return
        known = self._known([term], self._inside())
        body = formal_text(term, known, self.channels.formal) if formal else Printer(known)(term)
        sort = "Formal" if formal else "Prop" if term.is_bool else "Rat"
        self._twin(name, needs, sort, body, self.rules(operands))

    def _head(self, name: str, head: Attended, *, formal: bool) -> None:
        terms = head.score, at_key(head.value)
        read = [x for x in names_in(terms) if x != OFFSET.payload]
        asking = [x for x in read if not x.startswith(AT_KEY)]
        keys = [x.removeprefix(AT_KEY) for x in read if x.startswith(AT_KEY)]
        offset, seen, query = OFFSET.payload in names_in(terms), self.of(keys), self._inside()
        needs = self.of(asking) | Needs((), seen.bags, offset or head.mask != FULL)
        bag = Bag(head.mask, seen.channels) if self.reads_letter(seen) else None
        in_order = offset or seen.place or head.pooling not in ("softmax", "average")
        if _is_masked(seen) or (bag is not None and in_order):
            raise NotExportableError(f"the head of {name} depends on the order of the letters")
        key, binder = self.at("n", "j", "default", query.tally), "(j : Nat)"
        if bag is not None:
            self._add(bag)
            self.bag_of[name] = bag
            needs, binder = needs | Needs(bags=(bag,)), "(f : List Rat)"
            key = Setting("n", "", lambda x: f"(f.getD {bag.features.index(x)} 0)", query.tally)
        known = self._known(terms, query, key)
        soft = head.pooling == "softmax"
        score, value = (
            f"\n    (fun {binder} => "
            f"{formal_text(x, known, self.channels.formal) if is_formal else Printer(known)(x)})"
            for x, is_formal in zip(terms, (soft, formal), strict=True)
        )
        rules, sort = self.rules([*asking, *keys]), "Formal" if formal else "Rat"
        rules += ["Formal.value_softmax hE", "Formal.value_quickSoftmax hE"] * soft
        if bag is None:
            self._twin(name, needs, sort, self._by_position(head, score, value, formal), rules)
            return
        kind = "softmax" if soft else "mean" if formal else "average"
        body = f"{self.bag_text(bag, 'n', 'i')}.{kind} {query.tally(bag)}{score}{value}"
        lemma = f"Bag.{kind}_eq{' hE' * soft} {self.bag_text(bag, 'w.length', 'i')}"
        first = f"refine .trans ?_ ({lemma} (size := {self.channels.size}) rfl _ _ _).symm\n  "
        self._twin(name, needs, sort, body, [self.bags[bag], *rules], first)

    def _by_position(self, head: Attended, score: str, value: str, formal: bool) -> str:
        visible = f"({mask_text(head.mask)}.visible {self.size('n')} i)"
        visible = f"(List.range {self.size('n')})" if head.mask == FULL else visible
        if head.pooling == "softmax":
            return f"Formal.quickSoftmax {visible}{score}{value}"
        if not formal:
            return f"attend .{head.pooling} {visible}{score}{value}"
        chosen = {"leftmost": ".head?.toList", "rightmost": ".getLast?.toList"}
        return f"Formal.mean ((best {score} {visible}){chosen.get(head.pooling, '')}){value}"

    def _add(self, bag: Bag) -> None:
        if bag not in self.bags:
            self.bags[bag] = f"bag{len(self.bags)}"
            features = listed(map(self.at("n", "j", "c", str).channel, bag.features))
            self.sources.append(
                f"def {self.bags[bag]} (n i : Nat) : Bag Letter :=\n"
                f"  ⟨{mask_text(bag.mask)}, {self.size('n')}, i, fun j c => {features}⟩"
            )

    def _inside(self) -> Setting:
        """Within a twin, where each argument is a parameter."""
        return Setting("n", "i", lambda x: f"x{self._numbers[x]}", lambda x: f"in_{self.bags[x]}")

    def _on_word(self) -> Setting:
        def tally(bag: Bag) -> str:
            weight = f"{self.bag_text(bag, 'w.length', 'i')}.weight"
            return f"(tally {self.channels.size} {weight} (letterAt {self.before} w))"

        return self.at("w.length", "i", f"w[i - {self.before}]!", tally)

    def _twin(
        self, name: str, needs: Needs, sort: str, body: str, rules: list[str], first: str = ""
    ) -> None:
        number, inside = self._numbers[name], self._inside()
        self.needs[name] = needs
        binders = "(n : Nat)" + " (i : Nat)" * needs.place
        binders += "".join(f" ({inside.channel(x)} : Rat)" for x in needs.channels)
        binders += "".join(f" ({inside.tally(x)} : Nat)" for x in needs.bags)
        keyword = "abbrev" if sort == "Prop" else "def"
        self.sources.append(f"noncomputable {keyword} twin{number} {binders} : {sort} :=\n  {body}")
        if sort == "Prop":
            self._rules[name] = [name, f"twin{number}", *rules]
            return
        formal = sort == "Formal"
        sides = (f"({name} w i)", self.text(name, self._on_word()))
        self._rules[name] = [f"same{number}{' hE' * formal} w"]
        self.sources.append(
            f"theorem same{number}{' (hE : IsExp E)' * formal} (w : List Letter) (i : Nat) :\n"
            f"    {' = '.join(x + '.value E' * formal for x in sides)} := by\n"
            f"  unfold {name} twin{number}\n  {first}same_shape {listed(rules)}"
        )


def _is_masked(needs: Needs) -> bool:
    """Under a mask each position has a tally of its own, and together those tell the word."""
    return any(bag.mask != FULL for bag in needs.bags)
