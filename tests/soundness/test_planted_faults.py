"""Each test breaks the checker in one place, and the campaign must notice."""

import sys
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import count, islice

import pytest
from campaign.families import family_of
from campaign.running import Plan, run, warm_up

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.formats import slp
from attnproof.models.weights import comparison
from attnproof.verify import Claim
from attnproof.verify.backends import smtlib
from attnproof.verify.bounds import close_calls as leftovers
from attnproof.verify.bounds import kernel
from attnproof.verify.bounds.dense import kernels as dense
from attnproof.verify.claims import induction
from attnproof.verify.engine.method import Holds
from attnproof.verify.methods import enumeration, modular, quantified, whole_numbers
from attnproof.verify.methods.counting import classes
from attnproof.verify.methods.counting import method as counting
from attnproof.verify.runtime.neighbourhood import Neighbourhood
from attnproof.verify.runtime.work import Work
from attnproof.verify.simulators import wired

FAULTS = {}


def fault(family, method):
    def register(plant):
        FAULTS[plant.__name__] = plant, family, method
        return plant

    return register


def rounding(patch, down, up):
    """The kernel runs as plain Python, since compiling a faulty one would take seconds."""
    for name in ("run", "_exp", "_erf"):
        patch(kernel, name, getattr(kernel, name).py_func)
    patch(kernel, "_down", down)
    patch(kernel, "_up", up)


@fault("bound", "enumerate")
def rounding_inward(patch):
    rounding(patch, kernel._up.py_func, kernel._down.py_func)


@fault("bound", "enumerate")
def no_rounding_error(patch):
    rounding(patch, lambda x, term: x, lambda x, term: x)


@fault("dense-bounds", "sets")
def no_rounding_term_for_a_matrix(patch):
    finish = dense.finish_linear
    patch(dense, "finish_linear", lambda *operands: finish(*operands[:-1], 0.0))


@fault("formula", "z3")
def no_check_of_definedness(patch):
    patch(Symbolic, "require", lambda self, condition, fault: None)


@fault("specification", "counting")
def no_tie_check_in_counting(patch):
    listed = counting.goals_of
    patch(counting, "goals_of", lambda *xs: [g for g in listed(*xs) if g.kind != "no tie"])


@fault("specification", "branch-and-bound")
def no_tie_check_in_bounds(patch):
    replay = leftovers._replay
    patch(
        leftovers,
        "_replay",
        lambda *xs: [(s.replace("undecided", "holds"), margin) for s, margin in replay(*xs)],
    )


@fault("bound", "counting")
def classes_told_apart_by_one_tally_only(patch):
    listed = classes._classes

    def merged(tallies, summaries):
        found = {}
        for own in listed(tallies, summaries):
            key = next(iter(own.steps))
            found[key] = (
                replace(found[key], names=found[key].names + own.names) if key in found else own
            )
        return list(found.values())

    patch(classes, "_classes", merged)


@fault("modular-equivalence", "enumerate")
def last_part_skipped(patch):
    split = Work.map

    def short(self, activity, task, parts, **options):
        return split(self, activity, task, parts[:-1] or parts, **options)

    patch(enumeration, "_PART", 2)
    patch(Work, "map", short)


@fault("simulation", "polynomial")
def join_lemma_taken_on_trust(patch):
    patch(wired, "hits_win", lambda *xs: True)


@fault("formula", "z3")
def at_least_for_above_in_smt(patch):
    written = smtlib._Writer._comparison
    patch(smtlib._Writer, "_comparison", lambda *xs: written(*xs).replace("(> ", "(>= "))


@fault("invariants", "whole-numbers")
def whole_numbers_twice_as_far_apart(patch):
    whole = whole_numbers._whole_term
    patch(whole_numbers, "_whole_term", lambda *xs: whole(*xs) / 2)


@fault("invariants", "induction")
def induction_without_its_step(patch):
    listed = induction.induction
    patch(
        induction,
        "induction",
        lambda *xs, **named: [o for o in listed(*xs, **named) if not o.name.endswith("step")],
    )


@fault("modular-equivalence", "polynomial")
def powers_reduced_as_if_inputs_were_bits(patch):
    reduced = modular._reduced
    patch(modular, "_reduced", lambda polynomial, values: reduced(polynomial, 2))
    patch(modular, "_SAMPLES", 0)


@fault("neighbours", "diagram")
def files_share_their_neighbours(patch):
    @contextmanager
    def appended(self):
        sys.path.append(self._folder)
        yield

    patch(Neighbourhood, "entered", appended)


@fault("live-import", "enumerate")
def one_tolerance_for_all_scores(patch):
    if find_spec("torch") is None:
        pytest.skip("torch is not installed")
    patch(comparison, "_allowances", lambda exact, _: 0 * exact + 1e-5 * abs(exact).max())


@fault("reloaded-circuit", "polynomial")
def constants_saved_as_floats(patch):
    patch(slp, "format_number", lambda x: repr(float(x)))


@fault("shortest-witness", "diagram")
def sizes_from_the_largest_down(patch):
    listed = Claim.instances
    patch(Claim, "instances", lambda *xs: listed(*xs)[::-1])


@fault("quantified-lemma", "z3")
def premises_taken_for_the_proof(patch):
    patch(quantified.QuantifiedSmt, "decide", lambda *xs: Holds())


@pytest.mark.parametrize("name", FAULTS)
def test_the_campaign_fails(name, monkeypatch):
    plant, family, method = FAULTS[name]
    plan = Plan(limit=0.5, methods=(method,))
    warm_up(False)
    indices = list(islice((k for k in count() if family_of(0, k).name == family), 200))
    with monkeypatch.context() as patched:
        plant(patched.setattr)
        wrong = ("false proof", "false counterexample")
        caught = next(
            (r for r in run(plan, indices) if any(j.outcome in wrong for j in r.judgements)), None
        )
    assert caught is not None
    (sound,) = run(plan, [caught.index])
    assert not sound.disagreements
