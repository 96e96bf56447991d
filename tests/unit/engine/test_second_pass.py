"""The API server may call /mutate twice, so whatever it admits must come back unchanged."""

import os
import random

import pytest

from tests.support.builders import NVD, Answer, cluster, container, node, pod
from tests.support.random_pods import GRANTS, random_pod
from webhook.admission.rules.rule import Facts
from webhook.model.pod.patch import applied
from webhook.model.policy.settings import Policy

PODS = int(os.environ.get("GPU_WARDEN_PODS", "1200"))
POLICY = Policy(tolerations=({"key": "sku", "operator": "Exists"},))
RUNTIME = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}}
FLEETS = [
    None,
    cluster(node(offers={"nvidia.com/gpu": "8"}), RUNTIME).fleet,
    cluster(node(labels={"nvidia.com/gpu.count": "2"}, offers={"nvidia.com/gpu": "2"})).fleet,
]
VARIABLES = [NVD, "CUDA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_ID", "GPU_IDS", "DEVICE", "N"]
WORDS = [
    "--gpu-id={}",
    "--gpu-ids={}",
    "--device=cuda:{}",
    "--gpu={}",
    "--gpus={}",
    "--nproc_per_node={}",
    "--main-gpu {}",
]


def indices(rng):
    if rng.random() < 0.2:
        return rng.choice(
            [f"$({name})" for name in VARIABLES]
            + ["$N", "${N:-3}", "1-3", "[1, 3]", "-1", "03", "all", "none", "", "GPU-1234abcd"]
        )
    return ",".join(str(rng.randrange(5)) for _ in range(rng.choice([1, 1, 1, 2, 3])))


def script(rng):
    def command():
        before = rng.choice(
            ["", "", "CUDA_VISIBLE_DEVICES={} ", "export CUDA_VISIBLE_DEVICES={}; ", "N={}; "]
        )
        return f"{before.format(indices(rng))}app {rng.choice(WORDS).format(indices(rng))}"

    return "\n".join(command() for _ in range(rng.randint(1, 3)))


def with_indices(rng, name):
    """One that names GPUs in several places at once, and passes them from one to another."""
    env = [{"name": rng.choice(VARIABLES), "value": indices(rng)} for _ in range(rng.randrange(4))]
    if rng.random() < 0.3:  # one repair then brings indices for another
        env.insert(0, {"name": NVD, "value": indices(rng)})
        env.append({"name": rng.choice(VARIABLES[1:]), "value": f"$({NVD})"})
    fields = rng.choice(
        [
            {},
            {"args": [rng.choice(WORDS).format(indices(rng)) for _ in range(rng.randint(1, 2))]},
            {"command": ["sh", "-c", script(rng)]},
        ]
    )
    if rng.random() < 0.3:
        fields["volumeMounts"] = [{"name": "files", "mountPath": "/etc/app"}]
    if rng.random() < 0.2:
        fields["envFrom"] = [{"configMapRef": {"name": "variables"}}]
    if rng.random() < 0.2:
        fields["securityContext"] = {"privileged": True}
    return container(
        name,
        rng.choice([*GRANTS, *[{"nvidia.com/gpu": count} for count in "112234"] * 5]),
        env or None,
        **fields,
    )


def case(rng):
    files = {"app.ini": f"[a]\ngpu-id={rng.randrange(4)}\n"} | rng.choice([{}, {"run.sh": script(rng)}])
    objects = {
        ("ConfigMap", "team", "files"): {"data": files},
        ("ConfigMap", "team", "variables"): {"data": {rng.choice(VARIABLES): indices(rng)}},
        ("ConfigMap", "team", "tenant"): {"data": {NVD: "2"}},
    }
    facts = Facts(rng.choice(FLEETS), objects)
    if rng.random() < 0.3:
        return random_pod(rng), facts
    containers = [with_indices(rng, f"c{number}") for number in range(rng.choice([1, 1, 2]))]
    listed = rng.choice([None] * 5 + [{"gpu-warden.io/config-files": "/opt/app.txt"}])
    volumes = [{"name": "files", "configMap": {"name": "files"}}]
    return pod(*containers, annotations=listed, volumes=volumes), facts


@pytest.mark.parametrize("mode", ["enforce", "strict"])
def test_a_second_pass_changes_nothing(mode):
    rng, repaired, again = random.Random(mode), 0, []
    for sent, facts in (case(rng) for _ in range(PODS)):
        first = Answer(sent, mode, policy=POLICY, facts=facts).verdict
        if first.allowed:
            stored = applied(sent, first.sent_patch)
            second = Answer(stored, mode, policy=POLICY, facts=facts).verdict
            repaired += any(each.rule == "gpu-indices" and each.edits for each in first.findings)
            if second.sent_patch or not second.allowed:
                again.append((sent, facts.objects, first.told, second.told, second.sent_patch))

    assert not again, (len(again), min(again, key=lambda each: len(str(each))))
    assert repaired > PODS / 5
