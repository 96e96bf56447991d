"""The CPU time of the costliest reviews: three known shapes, and the worst that a seeded search finds."""

import gc
import time
from dataclasses import replace

from tests.benchmarks.table import Row, at_most
from tests.support.costly_pods import MANY_MOUNTS, MANY_PREFIXES, MANY_SUB_PATHS, Shape, search

_TARGET_SECONDS = 0.5


def _seconds(review):
    started = time.process_time()
    verdict = review()
    return time.process_time() - started, verdict


def rows(size, _loads):
    gc.freeze()  # as in a replica
    Shape().review()()
    for measure, shape in (
        ("8 containers that each mount 1 MB 60 times", MANY_MOUNTS),
        ("50 envFrom prefixes on 20,000 keys", MANY_PREFIXES),
    ):
        yield at_most(f"CPU of a review: {measure}", "", _seconds(shape.review())[0], _TARGET_SECONDS, " s")
    # Each file is named apart in the two, so that neither finds the other's results remembered.
    few, _ = _seconds(replace(MANY_SUB_PATHS, mounts=70, keys=70, extension="conf").review())
    many, _ = _seconds(MANY_SUB_PATHS.review())
    yield Row("CPU of a review: 700 subPath mounts, against 70", f"{many * 1e3:.0f} / {few * 1e3:.0f} ms")
    found = list(search(range(10 * size.rounds), _seconds))
    seconds, shape = max(found, key=lambda each: each[0])
    grown = [f"{value:,} {name}" for name, value in vars(shape).items() if type(value) is int and value > 1]
    yield at_most(
        f"CPU of the costliest of {len(found):,} reviews", ", ".join(grown), seconds, _TARGET_SECONDS, " s"
    )
