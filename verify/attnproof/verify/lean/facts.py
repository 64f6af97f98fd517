"""Facts about one step along the word, in linear arithmetic, each with its Lean proof.

`t` tokens have been read. A value at the next token is spelt out. One that lies elsewhere is
left as it is, and is tied to the value at `t` for the step in which the two places meet.
Nothing here is trusted: Lean checks every fact that a proof uses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from attnproof.models.numbers import Rational
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, node, walk
from attnproof.verify.lean.atoms import (
    CAST,
    END,
    HOLE,
    START,
    Atoms,
    ChannelOf,
    Count,
    Every,
    LabelIs,
    LetterIs,
    Matching,
    OfWholeWord,
    Place,
    Recurrent,
    Source,
    letter_is,
)
from attnproof.verify.lean.channels import Attended, Carried, Embedded
from attnproof.verify.lean.open_words import both, either, negation
from attnproof.verify.lean.syntax import (
    NotExportableError,
    Printer,
    listed,
    numeral,
    replaced,
    summands,
)

NOW = Place("t")
OPPOSITE = NOW.mirrored()
_TESTS = (Op.POSITIVE, Op.IS_ZERO, Op.RELU, Op.SIGN, Op.RECIPROCAL)


def linear(constant: Rational, *parts: tuple[Rational, Value]) -> Term:
    """These raw forms print just as the library's lemmas are written."""
    return node(Op.LINEAR, tuple(lift(x) for _, x in parts), (constant, tuple(k for k, _ in parts)))


def equal(a: Value, b: Value) -> Term:
    if lift(a).is_bool:
        return node(Op.IFF, (lift(a), lift(b)))
    return node(Op.IS_ZERO, (linear(0, (1, a), (-1, b)),))


def less(a: Value, b: Value) -> Term:
    return node(Op.POSITIVE, (linear(0, (-1, a), (1, b)),))


def choice(test: Term, then: Value, otherwise: Value) -> Term:
    return node(Op.CHOOSE, (test, lift(then), lift(otherwise)))


@dataclass(frozen=True, eq=False)
class Fact:
    """If the premises hold, so does the conclusion. `stepwise` facts need `t < w.length`."""

    premises: tuple[Term, ...]
    conclusion: Term
    proof: str
    stepwise: bool

    def text(self, show: Callable[[Term], str]) -> str:
        return " → ".join(map(show, (*self.premises, self.conclusion)))


class Facts:
    def __init__(
        self,
        atoms: Atoms,
        alphabet: Sequence[Token],
        heads: Callable[[Facts, Term, ChannelOf, Attended, Place], None],
    ) -> None:
        self.atoms, self.alphabet, self._heads = atoms, alphabet, heads
        self.found: list[Fact] = []
        self.shifts: dict[Source, set[int]] = {}  # the places near `t` at which each is read
        self.means: dict[Term, Term] = {}  # the denominator of each
        self.linking = True
        self._definitions: dict[Term, tuple[Term, str]] = {}
        self._at_last: dict[Term, Term] = {}
        self._seen: dict[Term, Term] = {}
        self._scaled: set[Term] = set()
        self._stepwise: set[Term] = set()
        now, end = atoms.at(CAST, NOW), atoms.at(CAST, END)
        self.add(less(now, end), "Rat.natCast_lt_natCast.2 ht")
        for low, high in ((lift(0), now), (now, end)):
            self._gap(low, high)

    def add(self, conclusion: Term, proof: str, *premises: Term) -> None:
        *given, claim = map(self.read, (*premises, conclusion))
        stepwise = any(map(self.is_stepwise, self.atoms.inside([claim, *given])))
        self.found.append(Fact(tuple(given), claim, proof, stepwise))

    def define(self, atom: Term, value: Value, proof: str) -> None:
        self._definitions[atom] = lift(value), proof
        self.add(equal(atom, value), proof)

    def is_stepwise(self, atom: Term) -> bool:
        origin = self.atoms.origins.get(atom)
        return atom in self._stepwise or (origin is not None and origin[1].variable == NOW.base)

    def read(self, root: Value) -> Term:
        """The term with an atom for each part that is not linear. Gathers the facts about it."""
        for term in walk([root], lambda x: x not in self._seen):
            if term in self._seen:
                continue
            args = tuple(self._seen[x] for x in term.args)
            self._seen[term] = node(term.op, args, term.payload)
            varying = [x for x in term.args if names_in([x])] if term.op is Op.PRODUCT else ()
            if term in self.atoms.origins:
                self._expand(term, *self.atoms.origins[term])
            elif len(varying) > 1 or term.op in (Op.RECIPROCAL, Op.MOD):
                self._seen[term] = self.opaque(self.atoms.text(term), term)
                self._nonlinear(term)
            elif term.op in (Op.INDICATOR, Op.CHOOSE, Op.RELU, Op.SIGN):
                self._seen[term] = self.opaque(self.atoms.text(term), term)
                self._branches(term)
        return self._seen[lift(root)]

    def opaque(self, text: str, *parts: Term) -> Term:
        atom = self.atoms.named(text)
        if any(map(self.is_stepwise, self.atoms.inside(parts))):
            self._stepwise.add(atom)
        return atom

    def study(self, root: Value) -> Term:
        """As `read`, for a term of the model or the claim, whose tests may need more facts."""
        result = self.read(root)
        for test in (x for x in walk([root]) if x.op in _TESTS):
            (x,) = test.args
            constant, parts = summands(x)
            numbers = [constant, *(k for k, _ in parts)]
            if all(k.denominator == 1 for k in numbers) and all(self._whole(y) for _, y in parts):
                self._gap(lift(0), x)
                self._gap(x, lift(0))
            for n in self._denominators(x := self._as_last(x)):
                scaled = self.same_sign(x, n)
                if test.op is Op.RECIPROCAL:
                    inverse = equal(node(Op.RECIPROCAL, (x,)), n)
                    self.add(inverse, "scale_reciprocal _ _", equal(scaled, 1))
        return result

    def same_sign(self, x: Term, n: Term) -> Term:
        scaled = self.scaled(x, n)
        signs = equal(less(0, x), less(0, scaled)), equal(equal(x, 0), equal(scaled, 0))
        self.add(both(signs), "scale_sign _ _", less(0, n))
        return scaled

    def _as_last(self, term: Term) -> Term:
        """What it is in the last step, where its means are spelt out."""
        return replaced([term], {x.payload: y for x, y in self._at_last.items()})[0]

    def _whole(self, term: Term) -> bool:
        source, _ = self.atoms.origins.get(term, (None, START))
        if source is not None and isinstance(source.meaning, OfWholeWord):
            source = source.meaning.source
        return source is CAST or (source is not None and isinstance(source.meaning, Count))

    def is_counter(self, atom: Term) -> bool:
        """Whether it is a sum along the word."""
        return self._whole(atom) or self.atoms.texts[atom].startswith(
            ("(total", "(pooled .average")
        )

    def _gap(self, low: Term, high: Term) -> None:
        self.add(negation(less(high, linear(1, (1, low)))), "Whole.gap (by whole)", less(low, high))

    def _expand(self, atom: Term, source: Source, place: Place) -> None:
        meaning, token = source.meaning, place.shift - source.markers
        if place.base == NOW.base:
            self.shifts.setdefault(source, set()).add(place.shift)
        if source is CAST:
            self.add(negation(less(atom, 0)), "Rat.natCast_nonneg")
            if place == OPPOSITE:
                end, now = (self.atoms.at(CAST, x) for x in (END, NOW))
                self.define(atom, linear(-1, (1, end), (-1, now)), "cast_opposite ht")
            elif place.shift > 0 or not place.base:
                base = [(1, self.atoms.at(CAST, Place(place.base)))] if place.base else []
                self.define(atom, linear(place.shift, *base), "by simp [Rat.natCast_add]")
            return
        if isinstance(meaning, OfWholeWord):
            self.define(atom, self.atoms.at(meaning.source, END), "by rw [List.take_length]")
            return
        if isinstance(meaning, Matching):
            accepts = self.atoms.placed(meaning.accepts, meaning.bound, place)
            self.define(atom, accepts, f"{meaning.lemma}.matches w {place} (by omega)")
            return
        if isinstance(meaning, LetterIs | LabelIs):
            self._one_of(atom, meaning, place)
        token -= source.running  # the last one that it depends on
        if place.base == NOW.base:
            spelt_out = token == 0
            self.read(self.atoms.at(source, NOW.moved(source.markers + source.running)))
            for early in range(-place.shift if self.linking else 0):  # t - 1 is 0 if t is
                self._same(atom, source, START, NOW, START.moved(early))
        elif place.base == OPPOSITE.base:
            spelt_out = token == 0 and not source.running
        else:
            spelt_out = token < 0 if place.base == START.base else token >= 0
            if not spelt_out and self.linking:
                self._link(atom, source, place, token)
        if spelt_out:
            self._spell_out(atom, source, place)

    def _link(self, atom: Term, source: Source, place: Place, token: int) -> None:
        here = NOW.moved(source.markers + source.running)
        now, then = (NOW.moved(-token), END) if place.base else (NOW, START.moved(token))
        self._same(atom, source, here, now, then)
        if place.base and token == -1:
            self._at_last[atom] = self.atoms.at(source, here)

    def _same(self, atom: Term, source: Source, place: Place, now: Place, then: Place) -> None:
        """The atom is the source's value at `place`, in the step in which `now` is `then`."""
        function = source.text.replace(HOLE, "place")
        proof = f"same_place (fun place => {function}) (by omega)"
        if source.is_bool:
            proof = f"fun e => Iff.of_eq ({proof} e)"
        meet = equal(*(self.atoms.at(CAST, x) for x in (now, then)))
        self.add(equal(atom, self.atoms.at(source, place)), proof, meet)

    def _one_of(self, atom: Term, meaning: LetterIs | LabelIs, place: Place) -> None:
        if isinstance(meaning, LetterIs):
            sources = list(map(letter_is, self.alphabet))
            proof = f"by generalize w[{place}]! = c; cases c <;> decide"
        else:
            sources, proof = meaning.choices, f"by have := (is_{meaning.name} {place}).1; omega"
        options = [self.atoms.at(source, place) for source in sources]
        self.read(both(options))
        if atom is options[0]:
            apart = [either(negation(a), negation(b)) for a, b in combinations(options, 2)]
            self.add(both([either(*options), *apart]), proof)

    def _spell_out(self, atom: Term, source: Source, place: Place) -> None:
        atoms, before, at_start = self.atoms, place.moved(-1), place == START
        match meaning := source.meaning:
            case Count(token) if at_start or place.base == NOW.base:
                hit = node(Op.INDICATOR, (atoms.at(letter_is(token), before),))
                value = 0 if at_start else linear(0, (1, atoms.at(source, before)), (1, hit))
                self.define(atom, value, "rfl" if at_start else "count_succ w _ t ht")
            case Every() if at_start:
                self.add(atom, "by simp")
            case Every(bound, body):
                holds = atoms.placed(body, bound, before)
                self.study(holds)
                so_far = node(Op.AND, (atoms.at(source, before), holds))
                self.add(equal(atom, so_far), f"Nat.forall_lt_succ_right (n := {before})")
            case Recurrent(start, bound, step):
                value = start if at_start else atoms.placed(step, bound, before)
                self.study(value)
                self.add(equal(atom, value), "by rfl")
            case LabelIs(name, choices, scores):
                row = [atoms.placed(x, "i", place) for x in scores]
                own = row[choices.index(source)]
                for rival in (x for x in row if x is not own):
                    self.study(less(own, rival))
                    proof = (
                        f"fun e => by have top := (is_{name} {place}).2; rw [e] at top; "
                        f"exact top {atoms.text(rival)} (by simp)"
                    )
                    self.add(negation(less(own, rival)), proof, atom)
            case ChannelOf():
                self._channel(atom, meaning, place)

    def _channel(self, atom: Term, channel: ChannelOf, place: Place) -> None:
        match meaning := channel.channels.meanings[channel.name]:
            case Term():
                value = self.atoms.of_model(channel.channels, meaning, place)
                self.study(value)
                self.define(atom, value, "Iff.rfl" if atom.is_bool else "by rfl")
            case Carried(start, step):
                before = place.moved(-1)
                value = (
                    start if place == START else self.atoms.of_model(channel.channels, step, before)
                )
                self.study(value)
                self.add(equal(atom, value), "by rfl")
            case Embedded(table):
                self._embedded(atom, channel, dict(table), place)
            case Attended():
                self._heads(self, atom, channel, meaning, place)
            case None:
                raise NotExportableError(
                    f"{channel.channels.model.name} has a position table or a backward scan"
                )

    def _embedded(
        self, atom: Term, channel: ChannelOf, table: dict[Token, Rational], place: Place
    ) -> None:
        embedding = channel.channels.model.embedding
        before = listed(numeral(table[marker]) for marker in embedding.prefix)
        if not place.base:
            self.define(atom, table[embedding.prefix[place.shift]], "by rfl")
        elif place.base == END.base:
            k = place.shift - len(embedding.prefix)
            value = table[embedding.suffix[k]] if k < len(embedding.suffix) else 0
            self.define(atom, value, f"embed_after {before} _ _ w {k}")
        else:
            result, own = lift(table[self.alphabet[-1]]), Place(place.base)
            for c in (c for c in self.alphabet if table[c] != table[self.alphabet[-1]]):
                result = choice(self.atoms.at(letter_is(c), own), table[c], result)
            proof = f"(embed_token {before} _ _ w {own} (by omega)).trans"
            self.define(atom, result, f"{proof} (by generalize w[{own}]! = c; cases c <;> rfl)")

    def _denominators(self, root: Term) -> list[Term]:
        """Of the means that the number depends on, other than through a test."""
        found: list[Term] = []
        for x in walk([root], lambda x: not x.is_bool and x.op not in (Op.PRODUCT, Op.RECIPROCAL)):
            if x in self.means:
                found.append(self.means[x])
            elif x in self._definitions and not x.is_bool:
                found += self._denominators(self._definitions[x][0])
        return list(dict.fromkeys(found))

    def scaled(self, x: Term, n: Term) -> Term:
        """An atom for x * n."""
        product = self.opaque(f"({self.atoms.text(x)} * {self.atoms.text(n)})", x, n)
        if product in self._scaled:
            return product
        self._scaled.add(product)
        if x in self._definitions:
            value, proof = self._definitions[x]
            known = f"(show {self.atoms.text(equal(x, value))} from {proof})"
            proof = f"congrArg (· * {self.atoms.text(n)}) {known}"
            self.add(equal(product, self.scaled(value, n)), proof)
        elif x.op in (Op.CONST, Op.LINEAR, Op.ROW):
            constant, parts = (x.payload, []) if x.op is Op.CONST else summands(x)
            spread = linear(0, (constant, n), *((k, self.scaled(y, n)) for k, y in parts))
            factors = {self.scaled(y, n): (y, n) for _, y in parts} | {product: (x, n)}
            self._identity([n, *(y for _, y in parts)], equal(product, spread), factors=factors)
        elif x.op is Op.RELU:
            inner = node(Op.RELU, (self.scaled(x.args[0], n),))
            self.add(equal(product, inner), "scale_relu _ _", less(0, n))
        elif x.op in (Op.CHOOSE, Op.INDICATOR):
            test, *branches = x.args if x.op is Op.CHOOSE else (*x.args, lift(1), lift(0))
            spread = choice(test, *(self.scaled(y, n) for y in branches))
            self.add(equal(product, spread), "scale_ite _ _ _ _")
        return product

    def _identity(
        self,
        operands: Iterable[Term],
        conclusion: Term,
        *premises: Term,
        factors: dict[Term, tuple[Term, Term]] | None = None,
    ) -> None:
        """A fact of algebra, which is proved with variables in place of the operands."""
        own = list(dict.fromkeys(operands))
        known = {x: f"x{k}" for k, x in enumerate(own)}
        for product, pair in (factors or {}).items():
            known.setdefault(product, "({} * {})".format(*map(Printer(known), pair)))
        general = Fact(premises, conclusion, "", False).text(Printer(known, naming=False))
        lemma = f"(by intros; grind : ∀ {' '.join(known[x] for x in own)} : Rat, {general})"
        self.add(conclusion, " ".join([lemma, *map(self.atoms.text, own)]), *premises)

    def _branches(self, term: Term) -> None:
        first = term.args[0]
        if term.op is Op.SIGN:
            for test, value in ((less(0, first), 1), (less(first, 0), -1), (equal(first, 0), 0)):
                self.add(equal(term, value), "by unfold sign; grind", test)
            return
        parts = (less(0, first), first, lift(0)) if term.op is Op.RELU else term.args
        test, then, otherwise = (*parts, lift(1), lift(0))[:3]
        self.add(equal(term, then), "fun h => if_pos h", test)
        # As an alternative, so that the test is written in one way only.
        self.add(
            either(test, equal(term, otherwise)),
            "Classical.or_iff_not_imp_left.2 fun h => if_neg h",
        )

    def _nonlinear(self, term: Term) -> None:
        if term.op is not Op.PRODUCT or len(term.args) != 2:
            return
        for x, y in (term.args, term.args[::-1]):
            self._identity(term.args, equal(term, 0), equal(x, 0))
            self._identity(term.args, equal(term, y), equal(x, 1))
            last = self._as_last(x)
            for n in self._denominators(last):
                scaled = self.scaled(last, n)
                given = equal(y, n), equal(x, last)
                self._identity(
                    [x, y, last, n], equal(term, scaled), *given, factors={scaled: (last, n)}
                )
