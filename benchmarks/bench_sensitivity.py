"""Exact and sampled sensitivity, and the certificate for all weights."""

import json
import sys
from itertools import accumulate

import numpy as np
from harness import Figure, attnproof, process, timed

from attnproof.models import construction
from attnproof.verify.onelayer.methods import binomials, certificate_fault
from attnproof.verify.sensitivity import sensitivity

BATCH = 1 << 12


def forward_tables(length):
    """The scores and values of model-x, indexed [head, position, bit]."""
    t, i, b = np.ix_([1, 2], np.arange(1, length + 1), [0, 1])
    return np.log(1 + (i * (t + 1) + 3 * b * (i + t)) % 5), (2.0 * b - 1) * (1 + i * t % 3)


def forward(bits, scores, values):
    """A batched numpy pass in doubles, attending from the read position only."""
    outputs = []
    for score, value in zip(scores, values, strict=True):
        logits = np.where(bits, score[:, 1], score[:, 0])
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        picked = np.where(bits, value[:, 1], value[:, 0])
        outputs.append(np.einsum("ij,ij->i", weights, picked) / weights.sum(axis=1))
    a, b = outputs
    hidden = 3 * np.maximum(a - b, 0) - np.maximum(4 * a + 4 * b - 1, 0) + np.maximum(5 * b + 1, 0)
    return -1 + 2 * a + b + hidden > 1e-12


def forward_over_all(length):
    tables, places = forward_tables(length), np.arange(length)
    batches = (np.arange(start, start + BATCH) for start in range(0, 2**length, BATCH))
    return sum(int(forward(i[:, None] >> places & 1 == 1, *tables).sum()) for i in batches)


def forward_with_every_flip(length, samples):
    tables, flips = forward_tables(length), np.eye(length, dtype=bool)
    for bits in np.random.default_rng(0).random((samples, length)) < 0.5:
        for start in range(0, length, 32):
            forward(bits ^ flips[start : start + 32], *tables)


def moments(signed):
    """The sum of signed[k] * C(k, d) for each d."""
    sums, rest = [], signed[::-1]
    while rest:
        *rest, last = accumulate(rest)
        sums.append(last)
    return sums


def best(job, repeats=3):
    return min(timed(job) for _ in range(repeats))


def measure():
    model, majority = construction("model-x"), construction("majority")
    if sensitivity(model, 20, jobs=1).accepted != forward_over_all(20):
        raise RuntimeError("the baseline computes another function")
    ours, theirs = best(lambda: sensitivity(model, 20, jobs=1)), best(lambda: forward_over_all(20))
    yield Figure(
        "exact sensitivity of model-x at n = 20, one core",
        ours,
        "batched numpy forward pass over all inputs, with no sensitivity",
        theirs,
        target="at least 10 times faster",
        met=theirs >= 10 * ours,
    )

    run = attnproof("sensitivity", "model-x", "--size", 26, "--jobs", 1, "--json")
    (result,) = json.loads(run.out)["results"]
    yield Figure(
        "attnproof sensitivity model-x --size 26, one core",
        run.seconds,
        "that forward pass, extrapolated",
        theirs * 2**6 * 26 / 20,
        run.peak_mb,
        target="exact within 1 GB",
        met=result["exact"] and run.peak_mb < 1024,
    )

    samples = 20_000
    small, large = (
        best(lambda n=n: sensitivity(majority, n, samples=samples, jobs=1), 2) for n in (401, 4001)
    )
    yield Figure(
        f"{samples:,} samples of majority at n = 4,001, with every flip of each",
        large,
        "half of that two-head pass for each flip, extrapolated from 2 samples",
        timed(lambda: forward_with_every_flip(4001, 2)) / 2 / 2 * samples,
        growth=f"x{large / small:.1f} from n = 401 to 4,001",
        target="O(n) a sample: growth well below x100",
        met=large < 20 * small,
    )

    n = 2000
    small, large = (best(lambda k=k: certificate_fault(binomials(k), k, k - 1)) for k in (200, n))
    yield Figure(
        "check the Farkas certificate for n = 2,000",
        large,
        "the same sums by repeated addition of Python integers",
        timed(lambda: moments([(-1) ** k * y for k, y in enumerate(binomials(n))])),
        growth=f"x{large / small:.0f} from n = 200 to 2,000",
    )
    run = attnproof("prove", "parity/one-layer-heads", "--size", n)
    yield Figure(
        "attnproof prove parity/one-layer-heads --size 2000",
        run.seconds,
        "importing z3 and FLINT",
        process(sys.executable, "-c", "import z3, flint").seconds,
        run.peak_mb,
        target="proved",
        met=run.out.startswith("PROVED"),
    )
