"""Fuzz targets that take bytes. The unit tests feed them seeded input; for a coverage-guided run:

pip install atheris && python -m tests.support.fuzzing review|quantity -max_total_time=120
"""

import asyncio
import base64
import json
import math
import re
import sys
from fractions import Fraction
from functools import cache

import jsonpatch

from tests.support.serving import admission_review, gpu_pod

ODD_VALUES = [
    *(None, True, False, 0, -1, 1, 2**63, 0.5, 1e308, [], {}, [None], [[]], [{}], {"": None}, {"name": 1}),
    *(
        "",
        " ",
        "\n",
        "\0",
        "~/",
        "é\U0001f600",
        "²",
        "9" * 5000,
        "0",
        "2",
        "-1",
        "1,3",
        "500m",
        "3Gi",
        "1e99",
    ),
    *("all", "void", "cuda:3", "--gpu=2", "sh", "-c", "'", "/", "/dev", "..", "app", "app:/a.yaml", "ALL"),
    *("UPDATE", "DELETE", "scale", "ephemeralcontainers", "Pod", "Job", "apps", "Bidirectional"),
]
ODD_KEYS = [
    *("nvidia.com/gpu", "nvidia.com/GPU", "nvidia.com/mig-1g.5gb", "nvidia.com/mig-", "nvidia.com/gpumem"),
    *("amd.com/gpu", "gpu-fraction", "gpu-warden.io/config-files", "gpu-warden.io/changes", "cdi.k8s.io/x"),
    *("gpu-warden.io/replaced", "name", "value", "valueFrom", "env", "args", "claims", "a/b~c", ""),
    *("subResource", "oldObject", "ephemeralContainers", "nodeName", "runtimeClassName", "ownerReferences"),
]


def _seeds():
    pod = gpu_pod(
        command=["sh", "-c", "CUDA_VISIBLE_DEVICES=2 train --device cuda:1"],
        env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}, {"name": "GPU_ID", "value": "3"}],
        envFrom=[{"configMapRef": {"name": "env"}, "prefix": "A_"}],
        securityContext={"privileged": True, "runAsUser": 5, "capabilities": {"add": ["NET_RAW"]}},
        volumeMounts=[{"name": "config", "mountPath": "/etc/app"}, {"name": "shm", "mountPath": "/dev/shm"}],
    )
    pod["metadata"]["annotations"] = {"gpu-warden.io/config-files": "/etc/app/a.yaml"}
    hami = {"nvidia.com/gpumem": "3k", "nvidia.com/gpucores": "30"}
    pod["spec"] |= {
        "initContainers": [{"name": "first", "image": "a", "resources": {"limits": hami}}],
        "volumes": [
            {"name": "config", "configMap": {"name": "config", "items": [{"key": "a", "path": "a.yaml"}]}},
            {"name": "shm", "hostPath": {"path": "/dev/shm"}},
        ],
        "nodeSelector": {"zone": "a"},
        "tolerations": [{"key": "a", "operator": "Exists"}],
    }
    claiming = gpu_pod(resources={"claims": [{"name": "gpu"}]})
    claiming["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "one"}]
    debugged = gpu_pod()
    debugged["spec"]["ephemeralContainers"] = [{"name": "d", "securityContext": {"privileged": True}}]
    workload = {"kind": "Deployment", "metadata": {"name": "app"}, "spec": {"replicas": 2, "template": pod}}
    deployment = {"group": "apps", "version": "v1", "kind": "Deployment"}
    reviews = [
        admission_review(pod),
        admission_review(gpu_pod()),
        admission_review(claiming),
        admission_review(gpu_pod(resources={"limits": {"nvidia.com/mig-1g.10gb": "1"}})),
        admission_review(pod, operation="UPDATE", oldObject=pod),
        admission_review(
            debugged, operation="UPDATE", oldObject=gpu_pod(), subResource="ephemeralcontainers"
        ),
        admission_review(workload, kind=deployment),
        admission_review(workload, kind=deployment, operation="UPDATE", oldObject=workload),
    ]
    return [json.dumps(review) for review in reviews]


SEEDS = _seeds()


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _slots(value[key])


def damaged_body(data):
    """A sound review, changed as the bytes say: values replaced, added, removed and copied, or raw damage."""
    source = iter(data)

    def pick(options):
        return options[(next(source, 0) + 256 * next(source, 0)) % len(options)]

    def text():
        return bytes(next(source, 32) for _ in range(pick(range(24)))).decode(errors="ignore")

    review = json.loads(pick(SEEDS))
    for _ in range(pick(range(1, 5))):
        slots = list(_slots(review))
        holder, key = pick(slots)
        other, other_key = pick(slots)
        value = json.loads(json.dumps(pick([pick(ODD_VALUES), pick(ODD_VALUES), other[other_key], text()])))
        action = pick(["replace", "replace", "add", "remove"])
        if action == "replace":
            holder[key] = value
        elif action == "remove":
            del holder[key]
        elif isinstance(holder, dict):
            holder[pick(ODD_KEYS)] = value
        else:
            holder.insert(key, value)
        if not review:
            break
    body = json.dumps(review).encode()
    if pick(range(16)) == 1:
        at = pick(range(len(body)))
        return body[:at] + text().encode() + body[at + pick([0, 1, len(body)]) :]
    return body


@cache
def _reviewer():
    from webhook.server.logs import Log
    from webhook.server.metrics import Metrics
    from webhook.server.policy_file import PolicyFile
    from webhook.server.reviews import Reviewer

    metrics = Metrics()
    return Reviewer(PolicyFile(None), None, metrics, Log("info")), metrics, asyncio.new_event_loop()


def fuzz_review(data):
    """Any body gets a refusal or a sound answer, and nothing crashes on the way. Returns which it was."""
    from webhook.server.call import Route
    from webhook.server.limits import Refusal

    reviewer, metrics, loop = _reviewer()
    selector = data[0] if data else 0
    name, mode = (
        ("mutate", "mutate", "validate")[selector % 3],
        ("enforce", "strict", "warn")[selector // 3 % 3],
    )
    body = damaged_body(data[1:])
    try:
        answer = loop.run_until_complete(reviewer.answer(body, Route(name, mode, name == "validate"), 0, 10))
    except Refusal:
        return "refused"

    request, response = json.loads(body)["request"], json.loads(answer)["response"]
    crashes = sum(metrics.crashes.values()) + metrics.reviews[name, mode, "error"]
    metrics.crashes.clear()
    metrics.reviews[name, mode, "error"] = 0
    assert not crashes, (name, mode, body)
    assert response["uid"] == request["uid"], body
    assert response["allowed"] or (mode != "warn" and response["status"]["message"]), body
    # The API server silently drops a warning that holds a control character.
    assert not re.search(r"[\x00-\x1f\x7f-\x9f]", "".join(response.get("warnings", ()))), (mode, body)
    if "patch" in response:
        assert (name, response["allowed"]) == ("mutate", True), body
        assert mode != "warn", body
        jsonpatch.apply_patch(request["object"], json.loads(base64.b64decode(response["patch"])))
        return "patched"
    return "allowed" if response["allowed"] else "denied"


_SUFFIXES = {
    **{letter + "i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{letter.strip(): Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", -3)},
}


def fuzz_quantity(data):
    """The parser agrees with exact arithmetic. Returns whether the text was a quantity."""
    from webhook.model.gpu.quantity import milli, whole

    text = data.decode(errors="ignore")
    expected = None
    form = re.fullmatch(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(.*)", text.strip(), re.DOTALL)
    if form and len(text) <= 64:
        exponent = re.fullmatch(r"[eE]([+-]?[0-9]{1,2})", form[2])
        if scale := Fraction(10) ** int(exponent[1]) if exponent else _SUFFIXES.get(form[2]):
            exact = Fraction(form[1]) * scale * 1000
            expected = math.ceil(exact) if exact > 0 else math.floor(exact)
    assert milli(text) == expected, text
    assert whole(text) == (None if expected is None or expected % 1000 else expected // 1000), text
    return expected is not None


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["webhook"]):
        for loaded in [name for name in sys.modules if name.startswith("webhook.")]:
            del sys.modules[loaded]
        _reviewer()
    target = {"review": fuzz_review, "quantity": fuzz_quantity}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, lambda data: target(data) and None)
    atheris.Fuzz()
