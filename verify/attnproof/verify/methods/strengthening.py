"""Where a user's invariant is not enough, the routes for all lengths look for the other facts.

They prove the conclusion from the model itself. The invariant is only a lemma on the way.
"""

from contextlib import suppress
from dataclasses import replace

from attnproof.models.errors import InputError
from attnproof.verify.claims.argument import ArgumentProblem
from attnproof.verify.claims.every_length import EveryLengthProblem
from attnproof.verify.claims.induction import Induction
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.engine.verdict import SizeResult
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.runtime.limits import NotApplicableError, OutOfTimeError
from attnproof.verify.runtime.work import Work

_ALONE_SECONDS = 6
_SECONDS = 20
_NOTES = {
    False: "The proof did not need the invariant that was stated, and says nothing of it.",
    True: "The stated invariant holds after each token; attnproof supplied the other facts.",
}


class Strengthening(Method[ArgumentProblem]):
    name = "strengthening"
    decides = ArgumentProblem

    def estimate(self, problem: ArgumentProblem) -> float:
        if not isinstance(problem.claim, Induction):
            raise NotApplicableError("it is for an @invariant")
        return 1e8  # after induction, which keeps all its time

    def decide(self, problem: ArgumentProblem, work: Work) -> Finding:
        claim = problem.claim
        assert isinstance(claim, Induction)
        assert claim.bounded is not None
        try:
            plain = EveryLengthProblem(claim.bounded, claim.least)
            turns = [(plain, _ALONE_SECONDS if claim.with_lemma else _SECONDS)]
            if claim.with_lemma:
                turns.append((EveryLengthProblem(claim.with_lemma, claim.least), _SECONDS))
        except InputError as error:
            return Open(str(error))
        reason = "found no other proof"
        for each, seconds in turns:
            if each.obstacle is not None:
                return Open(f"{reason}: {each.obstacle}")
            share = 0.9 if each is turns[-1][0] else 0.3
            with suppress(OutOfTimeError):
                result = _decided(each, work.within(min(seconds, work.remaining * share)))
                if (witness := result.witness) is not None:
                    own = plain.for_replay(witness.size["length"])
                    point = own.point_of(to_json(witness.input))
                    return Candidate(point, own, False, bool(witness.shortest), shrink=False)
                if result.status == "proved":
                    note = _NOTES[each is turns[-1][0]]
                    return Holds(
                        result.trusted,
                        details=result.details,
                        notes=(note, *result.notes),
                        assumptions=result.assumptions,
                    )
        return Open(reason)


def _decided(problem: EveryLengthProblem, work: Work) -> SizeResult:
    from attnproof.verify.engine.portfolio import decide

    return decide(problem, replace(work, settings=replace(work.settings, method=None)))


METHODS = (Strengthening(),)
