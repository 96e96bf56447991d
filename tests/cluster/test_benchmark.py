import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonpatch
import pytest

from tests.benchmarks import doctor, loads, pods, servers

pytestmark = pytest.mark.skipif(
    not shutil.which("wrk") and not os.environ.get("CI"), reason="the benchmark needs wrk"
)


def decision(server, review):
    """What the core rules decide of a Pod, or None for a denial."""
    response = server.answer(review)
    assert response["uid"] == review["request"]["uid"]
    if not response["allowed"]:
        return None
    patch = json.loads(base64.b64decode(response["patch"]))
    spec = jsonpatch.apply_patch(review["request"]["object"], patch)["spec"]
    return {
        key: spec.get(key) for key in ("containers", "initContainers", "runtimeClassName", "nodeSelector")
    }


def test_opa_decides_the_built_in_load_as_we_do(plane):
    ours, opa = servers.warden(plane, with_cluster=False), servers.opa(plane)
    try:
        reviews = loads.reviews(plane, pods.typical(100))
        decided = [decision(ours, review) for review in reviews]

        assert [decision(opa, review) for review in reviews] == decided
        assert (len(decided), decided.count(None)) == (100, 2)
    finally:
        ours.process.kill()
        opa.process.kill()


def benchmark(*arguments):
    command = [sys.executable, "-m", "tests.benchmarks", "--quick", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)


def test_the_benchmark_prints_every_row(tmp_path):
    (tmp_path / "own.jsonl").write_text("".join(json.dumps({"pod": each}) + "\n" for each in pods.typical(3)))

    result = benchmark("--pods", tmp_path / "own.jsonl")

    assert result.returncode == 0, result.stderr
    with_target = [line for line in result.stdout.splitlines() if "| at " in line]
    assert [sum(load in line for line in with_target) for load in ("built-in:", "own.jsonl:")] == [4, 7]
    for measure in (
        "index to rewrite",
        "mount a ConfigMap",
        "40 nodes",
        "idle",
        "growth",
        "costliest",
        "cold start",
    ):
        assert measure in result.stdout


def test_doctor_is_compared_with_capacity(plane, fleet):
    try:
        speed, logs = doctor.compare(plane, count=2, turns=1)
    finally:
        plane.api.delete("/api/v1/namespaces/default/pods")

    assert speed.measure == "`doctor` against `capacity`, 2 nodes and 40 Pods"
    assert (logs.figures, logs.is_met) == ("1 read, 1 nodes broken", True)


def test_a_file_that_holds_no_pods_is_named(tmp_path):
    (tmp_path / "list.jsonl").write_text("[]\n")

    result = benchmark("--pods", tmp_path / "list.jsonl")

    assert result.returncode == 2
    assert "list.jsonl as one Pod a line" in result.stderr
