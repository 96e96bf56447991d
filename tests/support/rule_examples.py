"""The examples in docs/rules.md, as manifests."""

import re
from pathlib import Path

import yaml

PAGE = (Path(__file__).parents[2] / "docs/rules.md").read_text()
TABLES = "".join(re.findall(r"^\| rule \| example \|.*?\n\n", PAGE, re.MULTILINE | re.DOTALL))
EXAMPLES = [
    (rule, example, mode or "enforce")
    for rules, example, mode in re.findall(r"^\| (`.*?`) \| `(.*?)`(?: in `(\w+)`)? \|", TABLES, re.MULTILINE)
    for rule in re.findall(r"`(.*?)`", rules)
]

# As the page describes it under "Reading the examples".
CLUSTER = """
apiVersion: v1
kind: Node
metadata:
  name: t4
  labels:
    nvidia.com/gpu.present: "true"
    nvidia.com/gpu.product: Tesla-T4
    nvidia.com/gpu.count: "2"
    nvidia.com/gpu.compute.major: "7"
    nvidia.com/gpu.compute.minor: "5"
    nvidia.com/mig.strategy: none
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "2"}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: nvidia}
handler: nvidia
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: gpus, namespace: default}
spec:
  hard: {requests.nvidia.com/gpu: "2"}
"""


def manifest_of(example):
    fields = yaml.safe_load(f"{{{example}}}")
    metadata = {"name": "example"} | {
        key: fields.pop(key) for key in ("annotations", "labels") if key in fields
    }
    if "kind" in fields:
        return {"apiVersion": "v1", "metadata": metadata, **fields}
    replicas, spec = fields.pop("replicas", None), fields.pop("spec", {})
    resources = {
        "limits": fields.pop("limits", {"nvidia.com/gpu": 1}),
        "requests": fields.pop("requests", {}),
    }
    spec["containers"] = [{"name": "app", "image": "example.com/app:1", "resources": resources, **fields}]
    if replicas is None:
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    labels = {"app": "example"}
    template = {"metadata": {"labels": labels}, "spec": spec}
    deployment = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}


# The policy under which the example of gpu-allowance is read.
ALLOWANCE = {"allowances": [{"namespaces": ["*"], "models": ["T4"]}]}
