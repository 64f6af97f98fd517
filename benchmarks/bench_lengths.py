"""Claims at every length, each as a whole process, against deciding the one length 12."""

import sys
from collections.abc import Iterator
from statistics import median

from harness import Figure, process
from length_suite import FALSE, TRUE

from attnproof.verify import prove

LIMIT = 10


def decided(name: str, size: str) -> tuple[str, float]:
    run = process(sys.executable, __file__, name, size)
    return run.out.strip(), run.seconds


def measure() -> Iterator[Figure]:
    one_length = decided("dyck1", "12")[1]
    for suite, wanted, least in ((TRUE, "proved", 39), (FALSE, "refuted", 15)):
        runs = {name: decided(name, "all") for name in suite}
        times = [t for kind, t in runs.values() if kind == wanted and t <= LIMIT]
        quick = sum(t <= 2 for t in times)
        yield Figure(
            f"All lengths: {len(times)} of {len(suite)} {wanted}, {quick} within 2 s; the median",
            median(times),
            "dyck1 at length 12 alone",
            one_length,
            target=f"{least} within {LIMIT} s each, three quarters within 2 s",
            met=len(times) >= least and 4 * quick >= 3 * len(suite),
        )


if __name__ == "__main__":
    print(prove((TRUE | FALSE)[sys.argv[1]](), sys.argv[2], timeout=3 * LIMIT, jobs=1).kind)
