from attnproof.proofs.circuits import CLAIMS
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
