"""Set FIX_SEEDS for a longer run."""

import os
import random

from tests.support.faulty_manifests import faulty_file
from webhook.cli.main import main

FORK = """\
apiVersion: v1
kind: Pod
metadata: {name: fork}
spec:
  extendedResources:
  - name: card
    resources: {limits: {nvidia.com/gpu: 2}}
    affinity: {required: [{key: nvidia.com/gpu-memory, operator: Gt, values: ["8000"]}]}
  containers:
  – name: app
    image: example.com/app:1
    command: [“vllm”, serve, m, –tensor-parallel-size, “2”]
    extendedResourceRequests: [card]
"""


def test_the_api_server_accepts_each_fixed_manifest(plane, namespace, tmp_path):
    (tmp_path / "fork.yaml").write_text(FORK, encoding="utf-8")
    objects = 1
    for seed in range(int(os.environ.get("FIX_SEEDS", "20"))):
        file = faulty_file(random.Random(seed), f"p{seed}")
        (tmp_path / f"{seed}.yaml").write_bytes(file.text.encode(file.encoding))
        objects += len(file.meant)

    assert main(["check", str(tmp_path), "--fix"]) == 0

    created = plane.kubectl("create", "-n", namespace(None), "--dry-run=server", "-f", tmp_path)
    assert (len(created.stdout.splitlines()), created.stderr) == (objects, "")
