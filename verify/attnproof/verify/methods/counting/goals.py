"""Restates a claim as separate conditions over tallies and pools."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from attnproof.models.numbers import Rational, ratio
from attnproof.models.run.calls import Call
from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Op, Term, Value, is_hazard, lift, names_in, walk
from attnproof.models.terms.program import Program, apply_op
from attnproof.verify.methods.counting.summaries import Column
from attnproof.verify.methods.counting.tallied_run import Canonical, Memory, ModelRun, Place
from attnproof.verify.problems.formula import Trace, reads_calls
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work


@dataclass(frozen=True, eq=False)
class Goal:
    """`condition` is wanted at every input. It cannot fail before one of `gaps` reaches 0."""

    kind: Literal["claim", "defined", "no tie"]
    condition: Value
    gaps: Column | None = ()  # None where there is no such measure


@dataclass(frozen=True, eq=False)
class _Local:
    """A function of one input variable, as its result for each value."""

    name: str
    table: Column


_Known: TypeAlias = Value | _Local


def goals_of(trace: Trace, ranges: Mapping[str, range], memory: Memory, work: Work) -> list[Goal]:
    """The claim holds, and is defined, exactly if all of these hold. Its own parts come first."""
    reader = _Reader(ranges, memory, work)
    used = {*names_in([trace.goal, trace.assumptions])}
    defined = [guard for call in trace.calls for guard in reader.run(call, used)]
    assumed, always = reader.read(trace.assumptions)
    alone = {name: algebra.positive(lead) for name, lead in reader.leads.items()}
    always += defined if reads_calls(trace.assumptions) else []
    goals = [Goal("no tie", alone[name]) for name in names_in([trace.assumptions]) if name in alone]
    for part in _parts(trace.goal):
        condition, guards = reader.read(part)
        defined += guards
        ties = [alone[name] for name in names_in([part]) if name in alone]
        premise = algebra.conjoin([assumed, *ties])
        goals.append(Goal("claim", algebra.implies(premise, condition), reader.gaps(part)))
        goals += [Goal("no tie", algebra.implies(assumed, tie)) for tie in ties]
    defined += reader.read_hazards(trace.goal)
    guards = [*always, *(algebra.implies(assumed, guard) for guard in defined)]
    goals += [Goal("defined", guard) for guard in dict.fromkeys(guards)]
    return sorted(goals, key=lambda goal: goal.kind != "claim")


def _parts(goal: Value) -> Iterator[Value]:
    pending = [lift(goal)]
    while pending:
        term = pending.pop()
        if term.op is Op.AND or term.op is Op.GUARDED:
            pending += term.args if term.op is Op.AND else term.args[:1]
        else:
            yield term.value()


class _Reader:
    def __init__(self, ranges: Mapping[str, range], memory: Memory, work: Work) -> None:
        self._ranges, self._memory, self._work = ranges, memory, work
        self._summaries = memory.summaries
        self._returned: dict[str, Value] = {}
        self._known: dict[Term, _Known] = {}
        self._odd_when: dict[Term, Value] = {}  # a whole number that is odd where a condition holds
        self.leads: dict[str, Value] = {}  # for each argmax, the best score less the second best

    def run(self, call: Call, used: set[str]) -> list[Value]:
        """Work out what the call returns. Gives the conditions for it to be defined."""
        model, embedding = call.model, call.model.embedding
        places = [
            *(Place((marker,)) for marker in embedding.prefix),
            *map(self._place, call.tokens),
            *(Place((marker,)) for marker in embedding.suffix),
        ]
        hazardous = any(term.partial for term in model.readout.terms)
        read = {
            i: k
            for k, i in enumerate(model.read_positions(len(call.tokens)))
            if hazardous or any(x.payload in used for x in (*call.scores[k], *call.choices[k:][:1]))
        }
        result = ModelRun(model, places, read, self._memory, self._work)
        for i, k in read.items():
            names = [name.payload for name in call.scores[k]]
            self._returned.update(zip(names, result.scores[i], strict=True))
            if call.choices:
                name = call.choices[k].payload
                self._returned[name], self.leads[name] = _argmax(result.scores[i])
        return result.guards()

    def _place(self, token: Any) -> Place:
        if not isinstance(token, Letter | tuple):
            return Place((token,))
        program = Program(token.cases.values() if isinstance(token, Letter) else token)
        if len(program.inputs) > 1 or not self._ranges.keys() >= {*program.inputs}:
            raise NotApplicableError("a token depends on more than one input")
        if any(root.partial for root in program.roots):
            raise NotApplicableError("a token may be undefined")
        name = "".join(program.inputs)
        tokens: dict[Any, int] = {}
        choices = []
        for x in self._ranges[name] if name else [0]:
            concrete: Any = tuple(program.run(Canonical(), {name: x}))
            if isinstance(token, Letter):
                if any(isinstance(test, Term) for test in concrete):
                    raise NotApplicableError("a token depends on an irrational comparison")
                concrete = [*token.cases][concrete.index(True)]
            choices.append(tokens.setdefault(concrete, len(tokens)))
        return Place(tuple(tokens), name, tuple(choices))

    def read(self, root: Value) -> tuple[Value, list[Value]]:
        """A term of the claim over tallies and pools, and the guards that no earlier read gave."""
        domain = Canonical()
        for term in walk([root], into=lambda node: node not in self._known):
            if term not in self._known:
                self._work.check_time()
                self._known[term] = self._node(term, domain)
        return (self._value(root) if isinstance(root, Term) else root), domain.guards

    def read_hazards(self, root: Value) -> list[Value]:
        hazards = [term for term in walk([root]) if is_hazard(term)]
        return [guard for term in hazards for guard in self.read(term)[1]]

    def _node(self, term: Term, domain: Canonical) -> _Known:
        if term.op is Op.VAR or term.op is Op.FLAG:
            if term.payload in self._ranges:
                return _Local(term.payload, tuple(self._ranges[term.payload]))
            if term.payload not in self._returned:
                raise NotApplicableError(f"the claim reads {term.payload!r}, which is no input")
            return self._returned[term.payload]
        args = [self._known[arg] for arg in term.args]
        local = [arg for arg in args if isinstance(arg, _Local)]
        alone = len({arg.name for arg in local}) == 1 and not any(isinstance(x, Term) for x in args)
        if alone and not is_hazard(term):
            size = len(local[0].table)
            tables = [arg.table if isinstance(arg, _Local) else (arg,) * size for arg in args]
            results = (
                apply_op(domain, term.op, term.payload, [*xs]) for xs in zip(*tables, strict=True)
            )
            return _Local(local[0].name, tuple(results))
        values = [self._value(arg) for arg in term.args]
        if term.op is Op.LINEAR:
            return self._summaries.merged(apply_op(domain, term.op, term.payload, values))
        if term.op is Op.MOD:
            return self._remainder(values[0], term.payload)
        if term.op is Op.AND and len(local) > 1:
            simple = [self._is_simple(arg) for arg in term.args]
            held = [self._odd(arg) for arg, yes in zip(term.args, simple, strict=True) if yes]
            others = [x for x, yes in zip(values, simple, strict=True) if not yes]
            count = self._summaries.merged(algebra.total(held))
            return algebra.conjoin([algebra.equal(count, len(held)), *others])
        if term.op in (Op.IFF, Op.NOT) and all(
            arg in self._odd_when or self._is_simple(arg) for arg in term.args
        ):
            odd = self._summaries.merged(algebra.total([1, *map(self._odd, term.args)]), 2)
            self._odd_when[term] = odd
            return algebra.positive(algebra.mod(odd, 2))
        return apply_op(domain, term.op, term.payload, values)

    def _is_simple(self, term: Term) -> bool:
        known = self._known[term]
        return isinstance(known, _Local) and not any(isinstance(x, Term) for x in known.table)

    def _odd(self, condition: Term) -> Value:
        """For a simple condition it is 1 or 0."""
        known: Any = self._known[condition]
        if isinstance(known, _Local):
            table: Any = known.table
            return self._summaries.tally({known.name: [int(x) for x in table]})
        return self._odd_when[condition]

    def _remainder(self, x: Value, modulus: Rational) -> Value:
        """A running remainder, (a % m + b) % m, is (a + b) % m."""
        constant, weights, atoms = algebra.parts(x)
        opened = [
            atom.args[0].value()
            if atom.op is Op.MOD and atom.payload == modulus and weight.denominator == 1
            else atom
            for weight, atom in zip(weights, atoms, strict=True)
        ]
        total = algebra.linear(constant, weights, opened)
        return algebra.mod(self._summaries.merged(total, modulus), modulus)

    def _value(self, term: Term) -> Value:
        known = self._known[term]
        if not isinstance(known, _Local):
            return known
        table: Any = known.table
        if not any(isinstance(x, Term) for x in table):
            tally = self._summaries.tally({known.name: [x + 0 for x in table]})
            return algebra.positive(tally) if term.is_bool else tally
        result: Value = table[0]
        for k in range(1, len(table)):
            here = self._summaries.tally({known.name: [int(j == k) for j in range(len(table))]})
            result = algebra.choose(algebra.positive(here), table[k], result)
        return result

    def gaps(self, condition: Value) -> Column | None:
        """How far each score that the condition compares is from its threshold."""
        outputs: set[Term] = set()
        gaps: dict[Term, Value] = {}
        for term in walk([condition]):
            if term.op in (Op.VAR, Op.FLAG) and term.payload in self._returned:
                outputs.add(term)
                if term.payload in self.leads:
                    gaps[term] = self.leads[term.payload]
            elif any(arg in outputs for arg in term.args):
                outputs.add(term)
            if term.op is Op.POSITIVE and term in outputs:
                _, weights, atoms = algebra.parts(term.args[0])
                read = [(w, x) for w, x in zip(weights, atoms, strict=True) if x in outputs]
                weight, score = read[0]
                if len(read) == 1 and score.op is Op.VAR and score not in gaps:
                    gaps[term] = algebra.scale(ratio(1, weight), self._value(term.args[0]))
        for term in walk([condition], into=lambda node: node not in gaps):
            if term in outputs and not term.args and term not in gaps:
                return None
        return tuple(gaps.values())


def _argmax(scores: Column) -> tuple[Value, Value]:
    """The index of a best score, and its lead. The lead is 0 exactly at a tie."""
    index: Value = 0
    best, lead = scores[0], None
    for k, score in enumerate(scores[1:], 1):
        ahead = algebra.subtract(best, score)
        if lead is not None:
            lead = algebra.subtract(lead, algebra.relu(algebra.subtract(lead, ahead)))
        behind = algebra.relu(algebra.scale(-1, ahead))
        lead = algebra.total((algebra.relu(ahead if lead is None else lead), behind))
        index = algebra.choose(algebra.less(best, score), k, index)
        best = algebra.total((best, behind))
    return index, 1 if lead is None else lead
