import pytest

from attnproof.models import where
from attnproof.models.compiler.gates import Gates
from attnproof.models.compiler.schema import RANK, PoolingSchema
from attnproof.proofs.circuits import CLAIMS
from attnproof.proofs.circuits.pooling import poolings_compile
from attnproof.proofs.circuits.products import ROUND, degree_at_most
from attnproof.proofs.circuits.upper_bound import shape_of_circuits
from attnproof.verify import prove

BY_NAME = {claim.name.removeprefix("circuits/"): claim for claim in CLAIMS}


def test_every_entry_cites_the_paper_and_says_that_it_is_a_reconstruction():
    assert len(BY_NAME) == len(CLAIMS)
    for claim in CLAIMS:
        assert claim.about.statement
        assert "2605.04683" in claim.about.source
        assert "reconstruction" in claim.about.source


def test_the_degree_bound_is_tight():
    assert prove(degree_at_most(ROUND, 1), size=3).refuted


def test_product_pooling_is_outside_the_smaller_class():
    (model,) = BY_NAME["upper-bound-product"].models
    assert "FAC0[sign]" in shape_of_circuits("FSAC0[sign]", sized=False).failure(model)


class CountsToAMillion(PoolingSchema):
    def _inverse(self, whole):
        return where(whole > 10**6, 0, 1 / whole)


class SkipsAKey(PoolingSchema):
    def _fold(self, kind, operand):
        return super()._fold(kind, where(RANK == 1000, 0, operand))


class Deeper(PoolingSchema):
    def _dot(self, weights, ys):
        return self._scaled(self._scaled(super()._dot(weights, ys), 1), 1)


@pytest.mark.parametrize(
    ("schema", "obligation"),
    [(CountsToAMillion, "average: step"), (SkipsAKey, "maximal: step"), (Deeper, "depth 15")],
)
def test_gates_that_go_wrong_only_for_many_keys_are_not_proved(schema, obligation):
    verdict = prove(poolings_compile(schema), jobs=1)
    assert verdict.kind == "unknown"
    assert obligation in verdict.reason


def test_a_compiler_that_breaks_ties_the_wrong_way_is_refuted(monkeypatch):
    first = Gates._first
    monkeypatch.setattr(Gates, "_first", lambda self, xs, backward: first(self, xs, backward=False))
    assert len(prove(poolings_compile(), jobs=1).witness.input) == 2
