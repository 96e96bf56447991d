"""Simulated nodes, and Pods to place on them."""

import json

from tests.support.builders import pod
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import admitted, review
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.policy.settings import Policy

GPU = "nvidia.com/gpu"
PRESENT = {"nvidia.com/gpu.present": "true"}
NVIDIA_CLASS = {"kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"}


def node(name, offers=None, labels=None, *, taints=(), annotations=None, **spec):
    """`taints` are written as for `kubectl taint`."""
    offers = {"cpu": "16", "memory": "64Gi", "pods": "110", **(offers or {})}
    amounts = {resource: str(amount) for resource, amount in offers.items()}
    parsed = []
    for taint in taints:
        pair, _, effect = taint.partition(":")
        key, _, value = pair.partition("=")
        parsed.append({"key": key, "value": value, "effect": effect})
    labels = {"kubernetes.io/hostname": name, **(labels or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": annotations or {}},
        "spec": {"taints": parsed, **spec},
        "status": {"capacity": amounts, "allocatable": amounts},
    }


def discovered(product="Tesla-T4", memory=15360, count=1, strategy="none", **more):
    """The GPU Operator's labels."""
    details = {"product": product, "memory": memory, "count": count, **more}
    labels = {f"{GPU}.{key}": str(value) for key, value in details.items()}
    return {**PRESENT, "nvidia.com/mig.strategy": strategy, **labels}


def gpu_node(name="gpu", count=2, labels=None, **options):
    return node(name, {GPU: count}, {**discovered(count=count), **(labels or {})}, **options)


def mig_node(name="mig", labels=None):
    offers = {GPU: 0, "nvidia.com/mig-1g.6gb": 2, "nvidia.com/mig-2g.12gb": 1}
    return node(name, offers, {**discovered("NVIDIA-A30", 24576, strategy="mixed"), **(labels or {})})


def hami_node(name="hami", cards=1, memory=16000, slots=10, **card):
    card = {
        "count": slots,
        "devmem": memory,
        "devcore": 100,
        "type": "NVIDIA-Tesla T4",
        "health": True,
        **card,
    }
    register = json.dumps([{"id": f"GPU-{name}-{index}", **card} for index in range(cards)])
    return node(
        name, {GPU: cards * slots}, {"gpu": "on"}, annotations={"hami.io/node-nvidia-register": register}
    )


def container(limits, name="app", **fields):
    return {"name": name, "image": "example.com/app:1", "resources": {"limits": dict(limits)}, **fields}


def pod_asking(limits=None, name="app", **fields):
    return pod(container(limits or {GPU: 1}), name=name, **fields)


def deployment(replicas, template=None, **metadata):
    labels = {"app": "app"}
    template = {"metadata": {"labels": labels}, "spec": (template or pod_asking())["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "app", **metadata},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def affinity(*terms):
    """Each term is a list such as ["zone In a,b", "spot DoesNotExist"]."""

    def expression(written):
        key, operator, *values = written.split()
        return {"key": key, "operator": operator, **({"values": values[0].split(",")} if values else {})}

    terms = [{"matchExpressions": list(map(expression, term))} for term in terms]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def judged(holder, objects, **policy):
    """The verdict and the admitted object. `objects` is the whole cluster; None is no cluster at all."""
    if objects is None or isinstance(objects, Facts):
        facts = objects or Facts()
    else:
        facts = Facts(Fleet.from_objects(objects, complete=True))
    request = Request.creating(holder, "team")
    verdict = review(request, Policy(**policy), facts)
    assert not verdict.crashes
    return verdict, admitted(request, verdict)


def said(rule, holder, objects, **policy):
    """What one rule says, without its id; empty if nothing."""
    findings = judged(holder, objects, **policy)[0].findings
    return " ".join(each.message.removeprefix(f"[{rule}] ") for each in findings if each.rule == rule)


def quota(hard, name="gpus", **spec):
    """`hard` is a number of GPUs, or the whole mapping."""
    hard = hard if isinstance(hard, dict) else {f"requests.{GPU}": str(hard)}
    metadata = {"name": name, "namespace": "team"}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard, **spec}}


def with_spec(workload, **fields):
    return {**workload, "spec": {**workload["spec"], **fields}}


def with_unhealthy(healthy, lost):
    status = healthy["status"]
    allocatable = {**status["allocatable"], GPU: str(int(status["capacity"][GPU]) - lost)}
    return {**healthy, "status": {**status, "allocatable": allocatable}}


def device_class(name="gpu.nvidia.com", device_type="gpu"):
    cel = f"device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == '{device_type}'"
    spec = {"selectors": [{"cel": {"expression": cel}}]}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "DeviceClass",
        "metadata": {"name": name},
        "spec": spec,
    }


def resource_slice(node_name, count, device_type="gpu", generation=1):
    details = {
        "attributes": {"type": {"string": device_type}, "productName": {"string": "NVIDIA L4"}},
        "capacity": {"memory": {"value": "23Gi"}},
    }
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceSlice",
        "metadata": {"name": f"{node_name}-{device_type}-{generation}"},
        "spec": {
            "driver": "gpu.nvidia.com",
            "nodeName": node_name,
            "pool": {"name": node_name, "generation": generation, "resourceSliceCount": 1},
            "devices": [{"name": f"{device_type}-{index}", **details} for index in range(count)],
        },
    }


def claim_template(*requests):
    """Each request is the value of `exactly`, or a list of choices."""
    listed = [
        {"name": f"r{index}", "firstAvailable" if isinstance(each, list) else "exactly": each}
        for index, each in enumerate(requests)
    ]
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": "gpus"},
        "spec": {"spec": {"devices": {"requests": listed}}},
    }


def claiming_pod(name="app"):
    app = {**container({}), "resources": {"claims": [{"name": "gpu"}]}}
    return pod_asking(
        name=name, containers=[app], resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpus"}]
    )


def node_pool(*requirements, name="gpus", limit=None, taints=(), labels=None):
    """Requirements are written as for `affinity`."""
    terms = affinity(requirements)["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    spec = {
        "requirements": terms["nodeSelectorTerms"][0]["matchExpressions"],
        **node("", taints=taints)["spec"],
    }
    template = {"metadata": {"labels": labels or {}}, "spec": spec}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": template, "limits": {GPU: limit} if limit is not None else {}},
    }


def with_handlers(listing, *handlers):
    return {
        **listing,
        "status": {**listing["status"], "runtimeHandlers": [{"name": each} for each in handlers]},
    }
