"""Certified enumeration of trained models, beside PyTorch's uncertified pass in float32.

Run as a script with `torch FOLDER LENGTH STEPS`, it is that baseline.
"""

import json
import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from harness import Figure, attnproof, process

CORPUS = Path(__file__).parents[2] / "shared/corpus/trained"
TIMED_SHARE = 4  # the baseline runs this fraction of the inputs, and its time is scaled


def torch_pass(folder, length, steps):
    """Prints the seconds that its loop took. Generation runs the whole text again at each step."""
    import torch
    from safetensors.torch import load_file
    from torch import nn

    torch.set_num_threads(1)
    described, arrays = (
        json.loads((folder / "model.json").read_text()),
        load_file(folder / "weights.safetensors"),
    )
    own, given = described["architecture"], described["input"]
    layer = nn.TransformerEncoderLayer(
        own["d_model"],
        own["n_heads"],
        own["d_mlp"][0],
        0,
        "gelu",
        batch_first=True,
        norm_first=True,
    )
    encoder = nn.TransformerEncoder(layer, own["n_layers"], nn.LayerNorm(own["d_model"]), False)
    encoder.load_state_dict({k[8:]: x for k, x in arrays.items() if k.startswith("encoder.")})
    encoder.eval()
    letters, prefix = (
        len(given["alphabet"]),
        [given["tokens"].index(x) for x in given.get("prefix", ())],
    )
    powers, started = letters ** torch.arange(length - 1, -1, -1), time.perf_counter()
    with torch.inference_mode():
        for numbers in torch.arange(letters**length // TIMED_SHARE).split(256):
            markers = torch.tensor(prefix, dtype=torch.int64).expand(len(numbers), -1)
            ids = torch.cat([markers, numbers[:, None] // powers % letters], 1)
            for _ in range(steps):
                x, size = arrays["embedding.weight"][ids], ids.shape[1]
                x = x + arrays["positions.weight"][:size] if "positions.weight" in arrays else x
                mask = nn.Transformer.generate_square_subsequent_mask(size)
                last = encoder(x, mask, is_causal=True)[:, -1]
                scores = last @ arrays["readout.weight"].T + arrays["readout.bias"]
                ids = torch.cat([ids, scores.argmax(1, keepdim=True)], 1)
    print(time.perf_counter() - started)


def count(name, spec, *options):
    run = attnproof("accuracy", CORPUS / name, "--spec", spec, *options, "--jobs", 1, "--json")
    return run, json.loads(run.out)["results"][0]


def measure():
    if find_spec("torch") is None or not CORPUS.is_dir():
        return
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    count("max4", "maximum")  # the first use compiles the kernels
    small, _ = count("dyck", "dyck1", "--size", 16)
    for name, spec, length, steps, whole, bare in (
        ("dyck", "dyck1", 19, 1, 2, 3),
        ("sorter", "sort", 6, 6, 1, 1),
    ):
        options = ("--size", length, *(("--generate", steps) if steps > 1 else ()))
        ours, result = count(name, spec, *options)
        theirs = process(sys.executable, __file__, "torch", CORPUS / name, length, steps)
        loop, job = TIMED_SHARE * float(theirs.out), f"`{name}`, {result['inputs']:,} inputs"
        baseline = f"torch in float32 (its loop scaled from 1/{TIMED_SHARE} of the inputs)"
        total = theirs.seconds - float(theirs.out) + loop
        growth = f"{small.peak_mb:.0f} MB at length 16" if name == "dyck" else ""
        met = total >= whole * ours.seconds and ours.peak_mb < 1000
        yield Figure(
            f"{job}, whole process",
            ours.seconds,
            baseline,
            total,
            ours.peak_mb,
            growth,
            f"{whole}x, under 1 GB",
            met,
        )
        seconds = result["seconds"]
        yield Figure(
            f"{job}, without start-up",
            seconds,
            baseline,
            loop,
            target=f"{bare}x",
            met=loop >= bare * seconds,
        )
    for name, limit, job in (("max4", 5, "counted exactly"), ("max10", 30, "bracketed")):
        ours, result = count(name, "maximum")
        width = (result["failing"][1] - result["failing"][0]) / result["inputs"]
        met = ours.seconds < limit and width <= (0.0005 if name == "max10" else 0)
        job = f"`{name}`, {job}" + f" to {width:.3%}" * bool(width)
        yield Figure(
            job,
            ours.seconds,
            "the time allowed",
            limit,
            ours.peak_mb,
            target=f"under {limit} s",
            met=met,
        )


if __name__ == "__main__":
    torch_pass(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
