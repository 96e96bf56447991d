import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonpatch
import pytest

from tests.benchmarks import mix, servers

pytestmark = pytest.mark.skipif(
    not shutil.which("wrk") and not os.environ.get("CI"), reason="the benchmark needs wrk"
)


def decision(server, review):
    """The Pod's spec as admitted, or None. Indices are not among the core rules."""
    response = server.answer(review)
    assert response["uid"] == review["request"]["uid"]
    if not response["allowed"]:
        return None
    spec = jsonpatch.apply_patch(
        review["request"]["object"], json.loads(base64.b64decode(response["patch"]))
    )["spec"]
    for container in spec["containers"]:
        container["env"] = [
            each for each in container.get("env", []) if each["name"] != "CUDA_VISIBLE_DEVICES"
        ]
    return spec


def test_opa_decides_the_mix_as_we_do(plane):
    ours, opa = servers.warden(plane, with_cluster=False), servers.opa(plane)
    try:
        for review in mix.reviews():
            decided = decision(ours, review)

            assert decision(opa, review) == decided
            assert (decided is None) == review["request"]["uid"].startswith("deny")
    finally:
        ours.process.kill()
        opa.process.kill()


def test_the_benchmark_prints_every_row():
    command = [sys.executable, "-m", "tests.benchmarks", "--quick"]

    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False
    )

    assert result.returncode == 0, result.stderr
    assert sum("| at " in line for line in result.stdout.splitlines()) == 11
