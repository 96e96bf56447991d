"""Runs the benchmark on loopback and prints its table."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks import (
    costly,
    creation,
    doctor,
    loads,
    memory,
    offline,
    overload,
    pods,
    table,
    throughput,
    updates,
)

PARTS = {
    "creation": creation.rows,
    "updates": updates.rows,
    "overload": overload.rows,
    "throughput": throughput.rows,
    "costly": costly.rows,
    "offline": offline.rows,
    "memory": memory.rows,
    "doctor": doctor.rows,
}


class Size(NamedTuple):
    distinct: int
    """Pods in a built-in load."""
    seconds: int
    rounds: int
    nodes: int
    reviews: int
    pods: int
    turns: int
    repeats: int


FULL = Size(distinct=350, seconds=2, rounds=5, nodes=5000, reviews=500_000, pods=2000, turns=3, repeats=21)
QUICK = Size(distinct=10, seconds=1, rounds=1, nodes=40, reviews=1, pods=60, turns=1, repeats=3)

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("--pods", type=Path, metavar="FILE", help="also use these Pods, one JSON object a line")
parser.add_argument("--only", choices=PARTS, action="append", help="run this part; may be repeated")
parser.add_argument("--quick", action="store_true", help="only show that it works; the figures mean nothing")
arguments = parser.parse_args()
size = QUICK if arguments.quick else FULL
if not {*(arguments.only or PARTS)} <= {"offline", "doctor"} and not (
    shutil.which("wrk") and shutil.which("taskset")
):
    sys.exit("the benchmark needs Linux, wrk and taskset; on Debian: apt-get install wrk util-linux")
chosen = [loads.Load("built-in", pods.typical(size.distinct))]
if arguments.pods:
    try:
        chosen.append(loads.read(arguments.pods))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        parser.error(f"cannot read {arguments.pods} as one Pod a line, in JSON: {error}")
rows = []
# A quick run leaves out the part that would spend its time on starting a control plane.
for name in arguments.only or [each for each in PARTS if each != "doctor" or not arguments.quick]:
    for row in PARTS[name](size, chosen):
        print(f"{row.measure}: {row.result}", file=sys.stderr)
        rows.append(row)
table.show(rows)
