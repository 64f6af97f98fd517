"""Claims about all lengths, in our own simplified forms: 40 true ones, and 15 false ones.

Each entry of `TRUE` and `FALSE` builds its claim when it is called.
"""

import re
import runpy
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from attnproof.models import (
    OFFSET,
    Builder,
    Mask,
    all_of,
    at_key,
    dot,
    implies,
    log,
    lookup,
    minimum,
    relu,
    total,
    where,
)
from attnproof.verify import assume, claim, reals, words

OPENING, CLOSING = "([{<", ")]}>"


def example(file: str) -> dict[str, Any]:
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{file}.py"))


def from_example(file: str, name: str) -> Callable[[], Any]:
    return lambda: example(file)[name]


def stated(model: Any, holds: Callable[[Any, Any], Any]) -> Any:
    """`holds(w, output)`, on all words of the model's alphabet."""
    return claim(w=words(model.embedding.alphabet, length="all"))(lambda w: holds(w, model(w)))


def recognises(model: Any, pattern: str) -> Any:
    return stated(model, lambda w, accepted: accepted == w.matches(pattern))


class Logic:
    """Temporal operators as heads."""

    def __init__(self, alphabet: Any) -> None:
        self.net, self.steps = Builder(alphabet), 0
        self.token = self.net.one_hot("token")

    def name(self) -> str:
        self.steps += 1
        return f"c{self.steps}"

    def reads(self, token: Any) -> Any:
        return self.token[token] == 1

    def keep(self, x: Any) -> Any:
        return self.net.map(self.name(), x * 1)

    def attend(self, value: Any, **how: Any) -> Any:
        return self.net.attend(self.name(), value=self.keep(value), **how)

    def previous(self, x: Any) -> Any:
        return self.attend(x, score=OFFSET, mask="strict")

    def next(self, x: Any) -> Any:
        return self.attend(x, mask=Mask(offsets=frozenset({1})))

    def latest(self, test: Any, x: Any, mask: str = "causal") -> Any:
        return self.attend(
            test * x, query=[1], key=[self.keep(test)], pooling="rightmost", mask=mask
        )

    def soonest(self, test: Any, x: Any, mask: str = "future") -> Any:
        return self.attend(
            test * x, query=[1], key=[self.keep(test)], pooling="leftmost", mask=mask
        )

    def once(self, test: Any) -> Any:
        return self.latest(test, 1) == 1

    def counted(self, test: Any) -> Any:
        return self.attend(test, mask="causal") > 0

    def running_sum(self, x: Any) -> Any:
        return self.keep(self.attend(x, mask="causal") * self.net.position(self.name()))

    def subsequence(self, word: str, *, hard: bool) -> Any:
        seen = True
        for token in word:
            seen = (self.once if hard else self.counted)(self.reads(token) & seen)
        return seen


def alternating(a: str = "a", b: str = "b", tolerance: Any = None) -> Any:
    n = Logic([a, b])
    fault = n.reads(a) == (n.previous(n.reads(a)) == 1)
    clean = ~n.once(fault) if tolerance is None else n.attend(fault) <= tolerance
    return recognises(n.net.accept(clean & n.reads(b)), f"({a}{b})*")


def tomita(number: int) -> Any:
    n = Logic("01")
    zero, one = n.reads("0"), n.reads("1")
    if number == 1:
        return recognises(n.net.accept(~n.once(zero)), "1*")
    if number == 3:
        parity, bit = n.keep(n.net.position("i") % 2), n.keep(one) + 1
        odd = n.latest(n.previous(bit) != bit, parity) == parity
        fault = zero & (n.next(bit) != bit) & odd & (n.latest(one, odd) == 1)
        return _tomita3(n.net.accept(~n.once(fault)))
    if number == 4:
        before = n.previous(zero)
        triple = zero & (before == 1) & (n.previous(before) == 1)
        return recognises(n.net.accept(~n.once(triple)), "(1|01|001)*0{0,2}")
    if number == 5:
        even = (n.running_sum(one) % 2 == 0) & (n.net.position("i") % 2 == 0)
        return recognises(n.net.accept(even), "(00|11|(01|10)(00|11)*(01|10))*")
    if number == 6:
        level = n.running_sum(2 * one - 1) % 3 == 0
        return recognises(n.net.accept(level), "(0(01)*(1|00)|1(10)*(0|11))*")
    return recognises(n.net.accept(~n.subsequence("1010", hard=False)), "0*1*0*1*")


def _tomita3(model: Any) -> Any:
    def step(state: Any, c: Any) -> Any:
        after_zero, after_one = (lookup(state, row) for row in ([0, 2, 3, 2, 4], [1, 0, 4, 1, 4]))
        return where(c == "0", after_zero, after_one)

    def holds(w: Any, accepted: Any) -> Any:
        state = w.fold(0, step)
        return accepted == ((state != 2) & (state != 4))

    return stated(model, holds)


def subsequence(size: int, hard: bool = False) -> Any:
    n = Logic(letters := "abcdefghijkl"[:size])
    return recognises(
        n.net.accept(n.subsequence(letters, hard=hard)), ".*".join(["", *letters, ""])
    )


def blocks(count: int, hard: bool = False, pattern: str = "") -> Any:
    n, word = Logic("ab"), "ab" * count
    exactly = n.subsequence(word[:count], hard=hard) & ~n.subsequence(
        word[1 : count + 1], hard=hard
    )
    return recognises(n.net.accept(exactly), pattern or "".join(f"{c}+" for c in word[:count]))


def nested(kinds: int, depth: int) -> str:
    pairs = zip(OPENING[:kinds], CLOSING, strict=False)
    inner = nested(kinds, depth - 1) if depth > 1 else ""
    return "(?:" + "|".join(re.escape(a) + inner + re.escape(b) for a, b in pairs) + ")*"


def dyck_by_depth(kinds: int, depth: int) -> Any:
    n = Logic(OPENING[:kinds] + CLOSING[:kinds])
    opens = n.keep(total(n.token[t] for t in OPENING[:kinds]))
    kind = total((k + 1) * (n.token[OPENING[k]] + n.token[CLOSING[k]]) for k in range(kinds))
    height = n.running_sum(2 * opens - 1)
    level = [n.keep(height + 1 - opens == d) for d in range(1, depth + 1)]
    key = [n.keep(x * opens) for x in level]
    partner = n.attend(kind, query=level, key=key, pooling="rightmost", mask="causal")
    fault = (height < 0) | (height > depth) | (partner != kind)
    return recognises(n.net.accept(~n.once(fault) & (height == 0)), nested(kinds, depth))


def dyck_by_cancelling(kinds: int, depth: int) -> Any:
    n = Logic(OPENING[:kinds] + CLOSING[:kinds])
    x = n.keep(total((k + 1) * (n.token[OPENING[k]] - n.token[CLOSING[k]]) for k in range(kinds)))
    for _ in range(depth):
        left, right = n.latest(x != 0, x, "strict"), n.soonest(x != 0, x, "strict future")
        x = n.keep(where(((x > 0) & (right == -x)) | ((x < 0) & (left == -x)), 0, x))
    return recognises(n.net.accept(~n.once(x != 0)), nested(kinds, depth))


def flip_flop(gap: int | None = None) -> Any:
    n = Logic("01ri")
    writes = n.keep(n.token["0"] + n.token["1"])
    score = gap * at_key(writes) + OFFSET if gap else at_key(writes)
    model = n.net.output(n.attend(n.token["1"], score=score, pooling="rightmost", mask="causal"))
    return stated(model, lambda w, bit: implies(w[-1] == "r", bit == w.matches(".*1[ri]*")))


def temporal(formula: Any) -> Any:
    """Hard heads, against recurrences from either end."""

    def by_heads(n: Logic, op: str, a: Any, b: Any) -> Any:
        if op in "XY":
            return (n.next if op == "X" else n.previous)(a) == 1
        return (n.soonest if op == "U" else n.latest)(~a | b, b) == 1

    def by_scans(n: Logic, op: str, a: Any, b: Any) -> Any:
        how: dict[str, Any] = {"step": lambda s, x: (x[1] == 1) | ((x[0] == 1) & (s == 1))}
        if op in "XY":
            how = {"step": lambda s, x: x[0], "output": lambda s, x: s}
        numeric = how | {"step": lambda s, x: how["step"](s, x) * 1}
        return (
            n.net.scan(n.name(), signal=[a * 1, b * 1], start=0, backward=op in "XU", **numeric)
            == 1
        )

    def model(operator: Any) -> Any:
        n = Logic("abc")

        def value(f: Any) -> Any:
            if isinstance(f, str):
                return n.reads(f) if f != "true" else all_of([])
            op, a, b = f[0], value(f[1]), value(f[-1]) if len(f) > 2 else all_of([])
            return {"!": ~a, "&": a & b, "|": a | b}[op] if op in "!&|" else operator(n, op, a, b)

        return n.net.accept(value(formula), at="first")

    second = model(by_scans)
    return stated(model(by_heads), lambda w, accepted: accepted == second(w))


def always(f: Any) -> Any:
    return "!", ("U", "true", ("!", f))


def random_formula(size: int, random: Random) -> Any:
    if not size:
        return random.choice("abc")
    if (op := random.choice("UUSSXY!&|")) in "XY!":
        return op, random_formula(size - 1, random)
    left = random.randrange(size)
    return op, random_formula(left, random), random_formula(size - 1 - left, random)


def commoner_fills_half() -> Any:
    n = Logic("ab")
    lead = n.attend(n.token["a"] - n.token["b"])
    share = n.attend(where(lead > 0, n.token["a"], n.token["b"]))
    return stated(n.net.accept(share >= Fraction(1, 2)), lambda w, accepted: accepted)


def first_by_softmax(*, diluted: bool) -> Any:
    n = Logic("01")
    first, vote = n.keep(n.net.position("i") == 1), 2 * n.token["1"] - 1
    how = {"query": [1], "key": [first], "scale": log(1000), "pooling": "softmax"}
    return recognises(n.net.accept(n.attend(vote if diluted else first * vote, **how) > 0), "1.*")


def sorted_in_order() -> Any:
    def holds(w: Any, out: Any) -> Any:
        _, ordered = out.fold((0, True), lambda s, x: (x, s[1] & (s[0] <= x)))
        return ordered & all_of(out.count(digit) == w.count(digit) for digit in range(3))

    return stated(example("sort")["sort"], holds)


def reverse(cap: int | None = None, *, bilinear: bool = True) -> Any:
    net = Builder("abc")
    token, i, n = net.one_hot("token"), net.position("i"), net.length("n")
    target = net.map("target", (minimum(n, cap) if cap else n) + 1 - i)
    how: dict[str, Any] = {"query": [2 * target, -1], "key": [i, net.map("square", i * i)]}
    got = net.attend(
        "got", value=token, **(how if bilinear else {"score": -((at_key(i) - target) ** 2)})
    )
    return stated(net.classify(got, at="tokens"), lambda w, out: out == w[::-1])


def look_up(hops: int, scale: Any = 1) -> Any:
    net = Builder()
    x, j = net.input("x"), net.position("j")
    found, square = x, net.map("square", j * j)
    for hop in range(hops):
        found = net.attend(f"hop{hop}", value=x, query=[2 * scale * found, -1], key=[j, square])
    model = net.output(found)

    def holds(w: Any) -> Any:
        entry = w[-1]
        for _ in range(hops):
            is_index = (entry % 1 == 0) & (entry >= 1) & (entry < w.length)
            assume(is_index)
            entry = w[where(is_index, entry - 1, 0)]
        return model(w) == entry

    return claim(w=reals(length="all"))(holds)


def induction(letters: str, gap: int | None = None) -> Any:
    net = Builder(letters)
    token = net.one_hot("token")
    before = net.attend("before", value=token, score=OFFSET, mask="strict")
    match = dot(token, [at_key(x) for x in before])
    score = gap * match + OFFSET if gap else match
    got = net.attend("got", value=token, score=score, pooling="rightmost", mask="causal")

    def holds(w: Any, guess: Any) -> Any:
        last = w[-1]
        return guess == w.fold((False, last), lambda s, c: (c == last, where(s[0], c, s[1])))[1]

    return stated(net.classify(got), holds)


def majority_above(threshold: Any) -> Any:
    net = Builder([0, 1])
    model = net.accept(net.attend("mean", value=net.embed("vote", {0: -1, 1: 1})) > threshold)
    return stated(model, lambda w, accepted: accepted == (w.count(1) > w.count(0)))


def is_balanced(w: Any, accepted: Any) -> Any:
    safe = w.every_prefix(lambda p: p.count("(") >= p.count(")"))
    return accepted == (safe & (w.count("(") == w.count(")")))


def tolerant_dyck() -> Any:
    made = example("dyck1")
    slack = made["overdrawn"] + relu(made["surplus"])
    return stated(made["net"].accept(slack < Fraction(1, 40_000)), is_balanced)


def shallow_dyck() -> Any:
    n = Logic("()")
    height = n.running_sum(n.token["("] - n.token[")"])
    return stated(n.net.accept(~n.once((height < 0) | (height > 24)) & (height == 0)), is_balanced)


def tolerant_anbncn() -> Any:
    made = example("anbncn")
    model = made["net"].accept((made["disorder"] == 0) & (made["imbalance"] < Fraction(1, 200)))

    def holds(w: Any, accepted: Any) -> Any:
        a, b, c = map(w.count, "abc")
        return accepted == (w.matches("a*b*c*") & (a == b) & (b == c))

    return stated(model, holds)


def clipped_histogram() -> Any:
    made = example("histogram")
    model = made["net"].output(minimum(1 / made["share"] - 1, 200), at="tokens")
    return stated(model, lambda w, out: w.every_position(lambda k: out[k] == w.count(w[k])))


TRUE: dict[str, Callable[[], Any]] = {
    "first": from_example("first", "reads_the_first_bit"),
    "majority": from_example("majority", "recognises_majority"),
    "dyck1": from_example("dyck1", "recognises_dyck1"),
    "anbncn": from_example("anbncn", "recognises_anbncn"),
    "induction": from_example("induction_head", "continues_the_pattern"),
    "histogram": from_example("histogram", "counts_each_token"),
    "sort": from_example("sort", "sorts"),
    "sort, as order and counts": sorted_in_order,
    "contains ab": from_example("literal_weights", "finds_ab"),
    "(ab)*": alternating,
    "tomita 2": partial(alternating, "1", "0"),
    **{f"tomita {k}": partial(tomita, k) for k in (1, 3, 4, 5, 6, 7)},
    "subsequence of 3": partial(subsequence, 3),
    "subsequence of 12": partial(subsequence, 12),
    "subsequence of 12, hard": partial(subsequence, 12, True),
    "6 blocks": partial(blocks, 6),
    "12 blocks": partial(blocks, 12),
    "50 blocks, hard": partial(blocks, 50, True),
    **{
        f"dyck-{x} by cancelling": partial(dyck_by_cancelling, *x) for x in ((2, 3), (2, 5), (4, 4))
    },
    **{f"dyck-{x} by depth": partial(dyck_by_depth, *x) for x in ((2, 2), (2, 3))},
    "flip-flop": flip_flop,
    "ltl, response": lambda: temporal(always(("|", ("!", "a"), ("U", "true", "b")))),
    "ltl, past and future": lambda: temporal(
        always(("|", ("!", "a"), ("&", ("X", ("U", ("!", "a"), "b")), ("S", ("!", "b"), "c"))))
    ),
    "ltl, 40 random operators": lambda: temporal(random_formula(40, Random(1))),
    "the commoner letter fills half": commoner_fills_half,
    "first by softmax": partial(first_by_softmax, diluted=False),
    "previous token": from_example("previous_token", "shifts_right"),
    "index look-up": from_example("index_lookup", "returns_the_entry"),
    "two look-ups": partial(look_up, 2),
    "reverse": reverse,
    "reverse by -(i-j)^2": partial(reverse, bilinear=False),
    "induction on 10 letters": partial(induction, "abcdefghij"),
}
FALSE: dict[str, Callable[[], Any]] = {
    **{f"flip-flop with gap {gap}": partial(flip_flop, gap) for gap in (50, 1000)},
    "50 blocks against 50 or 52": partial(blocks, 50, True, "(a+b+){25,26}"),
    **{f"induction with gap {gap}": partial(induction, "abc", gap) for gap in (50, 1000)},
    **{f"majority above 1/{k}": partial(majority_above, Fraction(1, k)) for k in (50, 1000)},
    "first by diluted softmax": partial(first_by_softmax, diluted=True),
    "clipped histogram": clipped_histogram,
    "dyck1 to depth 24": shallow_dyck,
    "anbncn with a tolerance": tolerant_anbncn,
    "dyck1 with a tolerance": tolerant_dyck,
    "(ab)* with a tolerance": partial(alternating, tolerance=Fraction(1, 200)),
    "capped reverse": partial(reverse, 200),
    "look-up off by 0.1%": partial(look_up, 1, Fraction(1001, 1000)),
}
