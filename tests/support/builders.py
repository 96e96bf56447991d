"""Small valid objects, and the engine's answer to them."""

import copy

from webhook.admission.engine.request import Request
from webhook.admission.engine.review import admitted, review
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.policy.settings import Policy

GPU = {"nvidia.com/gpu": "1"}
NVD = "NVIDIA_VISIBLE_DEVICES"
PRIVILEGED = {"privileged": True}
NO_INJECTION = {"runtime_class": "", "node_selector": {}, "tolerate_gpu_taint": False}


def container(name="app", limits=None, env=None, **fields):
    """`env` is a list of entries, or a dict of values."""
    built = {"name": name, "image": f"example.com/{name}:1", **fields}
    if limits is not None:
        built["resources"] = {**built.get("resources", {}), "limits": limits}
    if env is not None:
        built["env"] = env if isinstance(env, list) else [{"name": k, "value": v} for k, v in env.items()]
    return built


def pod(*containers, name="p", annotations=None, metadata=None, **spec):
    metadata = {"name": name, **(metadata or {})} | ({"annotations": annotations} if annotations else {})
    spec = {"containers": list(containers), **spec}
    return copy.deepcopy({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def gpu_pod(**fields):
    return pod(container(**{"limits": GPU, **fields}))


def workload(of, kind="Deployment", name="w", **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": copy.deepcopy(of["spec"])}
    if kind in ("Job", "CronJob"):
        template["spec"]["restartPolicy"] = "Never"
        job = {"template": template, **spec}
        body = job if kind == "Job" else {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": name}, "spec": body}
    body = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": body}


def node(name="n1", labels=None, offers=GPU):
    amounts = {"cpu": "32", "memory": "128Gi", "pods": "110", **offers}
    labels = {"kubernetes.io/hostname": name, "nvidia.com/gpu.present": "true", **(labels or {})}
    status = {
        "capacity": amounts,
        "allocatable": amounts,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": status,
    }


def cluster(*objects):
    return Facts(Fleet.from_objects(objects))


class Answer:
    """The verdict on an object. Nothing is injected unless a policy is given."""

    def __init__(
        self, sent, mode="enforce", *, policy=None, facts=None, old=None, validating=False, **request
    ):
        untouched = copy.deepcopy(sent)
        operation = "UPDATE" if old else "CREATE"
        fields = {"uid": "1", "namespace": "team", "operation": operation, "object": sent, "oldObject": old}
        self.request = Request(fields | request)
        policy = policy or Policy(**NO_INJECTION)
        self.verdict = review(self.request, policy, facts or Facts(), mode, validating)
        assert sent == untouched, "a review must not change its input"
        self.allowed, self.patch = self.verdict.allowed, self.verdict.patch
        self.object = admitted(self.request, self.verdict)
        told = [finding for finding in self.verdict.findings if not finding.routine]
        self.messages = [finding.message for finding in told]
        self.told = [(finding.rule, finding.severity) for finding in told]


def env_of(admitted_pod, index=0, field="containers"):
    return {each["name"]: each.get("value", "") for each in admitted_pod["spec"][field][index].get("env", [])}
