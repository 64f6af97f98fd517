"""`from_tracr` and RASP specifications against Tracr. `test_frameworks.py` runs this file."""

from dataclasses import replace

import pytest
from support.processes import python
from support.weights import copier
from tracr.compiler import compiling, lib
from tracr.rasp import rasp

from attnproof.models import InputError
from attnproof.models.weights import from_tracr, load_weights, save_weights
from attnproof.verify import prove
from attnproof.verify.claims.conformance import Conformance

REVERSE = lib.make_reverse(rasp.tokens)
PREVIOUS = lib.shift_by(1, rasp.tokens)
SHARE = lib.make_frac_prevs(rasp.tokens == 0.1)


@pytest.fixture(scope="module")
def compiled_share():
    return compiling.compile_rasp_to_model(SHARE, {0.1, 2}, 3, causal=True)


def test_reverse_fails_at_length_10_until_exactness_is_raised(cli, tmp_path):
    (tmp_path / "source.py").write_text(
        "from tracr.compiler import lib\nfrom tracr.rasp import rasp\n"
        "program = lib.make_reverse(rasp.tokens)\n"
    )

    def checked(**settings):
        compiled = compiling.compile_rasp_to_model(REVERSE, {1, 2}, 10, **settings)
        save_weights(from_tracr(compiled), tmp_path / "net", archive="safetensors")
        return cli("check", "net", "--spec", "source.py::program", "--json", "--jobs", 1).result

    witness = checked()["witness"]
    assert len(witness["input"]) == 10
    assert witness["expected"] == witness["input"][::-1] != witness["actual"]
    assert checked(mlp_exactness=1000)["verdict"] == "proved"


def test_a_numerical_causal_model_with_float_tokens(compiled_share):
    model = from_tracr(compiled_share)
    assert prove(Conformance(model, SHARE, tolerance="1/1000"), jobs=1).proved
    other = lib.make_frac_prevs(rasp.tokens == 2)
    assert prove(Conformance(model, other, tolerance="1/1000"), jobs=1).refuted


def test_unsupported_or_altered_models_are_refused(compiled_share):
    config = compiled_share.model_config
    for changes, cause in [
        ({"layer_norm": True}, "layer_norm"),
        ({"activation_function": abs}, "activation_function"),
    ]:
        with pytest.raises(InputError, match=cause):
            from_tracr(replace(compiled_share, model_config=replace(config, **changes)))
    altered = replace(compiled_share, forward=lambda p, ids: compiled_share.forward(p, ids * 0))
    with pytest.raises(InputError, match="does not match the compiled model"):
        from_tracr(altered)
    with pytest.raises(InputError, match="not a dict"):
        from_tracr(compiled_share.params)


def test_none_in_a_program_leaves_the_output_free(tmp_path):
    model = load_weights(copier([9, 0, 0]).write(tmp_path))
    assert prove(Conformance(model, PREVIOUS, length=[1, 2]), jobs=1).proved
    assert len(prove(Conformance(model, PREVIOUS), jobs=1).witness.input) == 3
    with pytest.raises(InputError, match="not a selector"):
        Conformance(model, rasp.Select(rasp.tokens, rasp.tokens, rasp.Comparison.EQ))


def test_a_check_works_after_jax_has_started_its_threads(faults, tmp_path):
    text = (faults / "fork_torch.py").read_text().replace("import torch", "import jax.numpy as jnp")
    for old, new in {"torch.set_num_threads(2)": "", "torch.tensor": "jnp.array"}.items():
        text = text.replace(old, new)
    (tmp_path / "main.py").write_text(text.replace("torch.ones(256, 256)", "jnp.ones((256, 256))"))
    assert python(tmp_path / "main.py").stdout.count("proved None") == 3
