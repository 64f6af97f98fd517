"""Checks the read-out in every case. Where that fails, splits the words to find one at fault."""

import math
from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from attnproof.models.errors import InputError
from attnproof.models.plan.liveness import pruned
from attnproof.models.plan.lowering import plan_of
from attnproof.models.programs.cases import Cases, MayRaiseError
from attnproof.models.programs.frames import Array, TooManyCasesError
from attnproof.models.programs.rasp_graph import Pooled, native
from attnproof.models.run.driver import run_steps
from attnproof.models.terms.node import variable
from attnproof.models.transformer.heads import Head
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.claims.rasp import RaspSpec
from attnproof.verify.engine.method import Candidate, Finding, Holds, Open
from attnproof.verify.layered import spans
from attnproof.verify.layered.runner import OnCases
from attnproof.verify.problems.no_output import NO_OUTPUT
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

Box: TypeAlias = tuple[range, ...]  # the tokens allowed at each position

_TRUSTED = ("attnproof's layer-by-layer bounds", "IEEE 754 arithmetic in numpy")
_DESCENTS = 12  # the search may cost as much as this many ways down to a single word
_PROBE_EVERY = 4


class Outcome(NamedTuple):
    margin: float  # positive only if every word of the box passes
    position: int = 0  # where it is least
    cause: str = ""
    skipped: bool = False


def layer_by_layer(problem: ConformanceProblem, work: Work) -> Finding:
    checker, random = _Checker(problem, work), Random(work.settings.seed)
    length, tokens = len(problem.variables), len(checker.tokens)
    budget = math.inf if work.settings.method else _DESCENTS * length * tokens.bit_length()
    boxes: list[Box] = [(range(tokens),) * length]
    margin, skipped, tried, cause, tie = math.inf, False, 0, "", None
    while boxes:
        box, tried = boxes.pop(), tried + 1
        if tried > budget:
            return Open(f"{cause}, and no word was found on which that matters")
        outcome = checker.check(box)
        cause = cause or outcome.cause
        if outcome.margin > 0:
            margin, skipped = min(margin, outcome.margin), skipped or outcome.skipped
        elif all(len(choices) == 1 for choices in box):
            point = tuple(choices[0] for choices in box)
            replay = problem.replay(point)
            if replay.status == "fails":
                return Candidate(point)
            tie = tie or (point if replay.status == "undecided" else None)
            margin, skipped = 0, skipped or replay.skipped
        else:
            if tried % _PROBE_EVERY == 1:
                point = tuple(map(random.choice, box))
                doubtful = checker.check(tuple(range(k, k + 1) for k in point)).margin <= 0
                if doubtful and problem.replay(point).status == "fails":
                    return Candidate(point)
            boxes += _halves(box, outcome.position)
    if tie is not None:
        return Candidate(tie)
    heads = {head.name: pool.name for head, pool in checker.matches.items()}
    details = {"boxes": tried, "heads": heads}
    return Holds(_TRUSTED, margin if margin < math.inf else None, details, skipped=skipped)


def _halves(box: Box, failing: int) -> Iterator[Box]:
    """Split at the failing position, or else as near to it as can be; earlier ones first."""
    place = min(
        (i for i, choices in enumerate(box) if len(choices) > 1),
        key=lambda i: (i > failing, abs(i - failing)),
    )
    choices, middle = box[place], len(box[place]) // 2
    for half in (choices[middle:], choices[:middle]):
        yield (*box[:place], half, *box[place + 1 :])


class _Checker:
    def __init__(self, problem: ConformanceProblem, work: Work) -> None:
        assert isinstance(problem.spec, RaspSpec)
        self._problem, self._work, self._model = problem, work, problem.model
        self._variables = problem.spec.variables
        self.tokens = [native(token) for token in self._model.embedding.alphabet or ()]
        self.matches: dict[Head, Pooled] = {}
        plan = plan_of(self._model)
        self._outputs = plan.readout[-1].names
        steps = (*plan.embedding, *plan.body, *plan.readout)
        self._plan = pruned(steps, map(variable, self._outputs), for_proof=True)

    def check(self, box: Box) -> Outcome:
        try:
            with np.errstate(all="ignore"):  # `spans` checks its own results
                return self._check(box)
        except TooManyCasesError as error:
            raise NotApplicableError(str(error)) from None
        except MayRaiseError as error:
            return Outcome(-math.inf, cause=f"the program may raise an error in {error}")
        except spans.UnboundedError as error:
            return Outcome(-math.inf, cause=str(error))

    def _check(self, box: Box) -> Outcome:
        start = len(self._model.embedding.prefix)
        cases = Cases(self._variables, self.tokens, box, start, self._work.check_time)
        runner = OnCases(self._model, cases, self.matches)
        stream = run_steps(self._plan.steps, runner.start(self._plan.needs), runner)
        output = self._variables[-1]
        table = cases.tables[output]
        frame, scores = runner.together([stream[name] for name in self._outputs], table.frame)
        codes, worst, skipped = cases.codes(output, frame), Outcome(math.inf), False
        for code in np.unique(codes[codes > 0]).tolist():
            rows = np.flatnonzero(codes == code)
            try:
                wanted = self._problem.wanted_for(table.values[code])
            except InputError:  # the replay reports it, if a word gets there
                wanted = NO_OUTPUT
            if wanted is None:
                skipped = True
                continue
            margins = self._margins(scores[:, rows], wanted)
            if margins.min() < worst.margin:
                position = int(frame.positions[rows[margins.argmin()]]) - start
                case = f"{output.name} = {table.values[code]!r} at index {position}"
                cause = next(iter(runner.loose), f"the model may miss {case}")
                worst = Outcome(float(margins.min()), position, cause)
        return worst._replace(skipped=skipped)

    def _margins(self, scores: Array, wanted: Any) -> Array:
        """For each row, a number that is positive only if the output is surely the wanted one."""
        readout, wrong = self._model.readout, np.full(scores.shape[1], -math.inf)
        if wanted is NO_OUTPUT:
            return wrong
        if readout.kind == "argmax":
            if wanted not in readout.labels:
                return wrong
            own = readout.labels.index(wanted)
            leads = spans.add(scores[:, :, own, None], -np.delete(scores, own, axis=2)[::-1])
            least: Array = leads[0].min(axis=1, initial=math.inf)
            return least
        score = scores[:, :, 0]
        if readout.kind == "value":
            tolerance = self._problem.tolerance
            above = spans.add(score, spans.enclosing([tolerance - wanted]))
            below = spans.add(-score[::-1], spans.enclosing([tolerance + wanted]))
            return np.asarray(np.minimum(above[0], below[0]))
        if wanted not in (0, 1):
            return wrong
        score = score - 0.5 if readout.kind == "accept" else score
        return np.asarray(score[0] if wanted else -score[1])
