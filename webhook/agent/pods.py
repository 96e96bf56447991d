"""What the agent keeps of each Pod on its node."""

from dataclasses import dataclass

import orjson

from webhook.admission.engine.request import MIRROR
from webhook.analysis.inventory.holdings import hami_shares
from webhook.model.gpu import names
from webhook.model.pod.model import INIT, Container, Json, Pod
from webhook.model.pod.status import afresh, container_statuses, is_active
from webhook.model.pod.unvalidated import mapping, objects, text, texts
from webhook.model.policy.settings import Policy

_KAI_GROUP = "runai-gpu-group"
_KAI_RESERVATION_PREFIX = "gpu-reservation-"


@dataclass(frozen=True, slots=True)
class LocalPod:
    namespace: str
    name: str
    uid: str
    static_hash: str
    """A static Pod's cgroup has this in place of its uid."""
    ending: bool
    expects_devices: frozenset[str]
    """The containers for which the kubelet should list a device."""
    in_gpu_init_step: bool
    """The kubelet never lists a plain init container's devices."""
    container_names: dict[str, str]
    """By the runtime's id."""
    hami_cards: tuple[str, ...]
    kai_groups: frozenset[str]
    manifest: bytes
    """As JSON text, which takes a fifth of the memory."""

    @property
    def is_kai_reservation(self) -> bool:
        return bool(self.kai_groups) and self.name.startswith(_KAI_RESERVATION_PREFIX)


def is_nvidia_resource(name: str, policy: Policy) -> bool:
    resource = names.granting(name, policy.resources)
    return resource is not None and resource.vendor == names.NVIDIA


def _expects_devices(container: Container, policy: Policy) -> bool:
    return bool(container.resources.get("claims")) or any(
        amount != "0" and is_nvidia_resource(name, policy) for name, amount in container.limits.items()
    )


def read_local_pod(raw: Json, policy: Policy) -> LocalPod:
    metadata, status = raw["metadata"], mapping(raw, "status")
    pod = Pod(raw, metadata["namespace"])
    expecting = [each for each in pod.containers if _expects_devices(each, policy)]
    statuses = container_statuses(raw) + objects(status.get("ephemeralContainerStatuses"))
    finished = {each["name"] for each in statuses if "terminated" in mapping(each, "state")}
    kept = {key: metadata[key] for key in ("name", "annotations", "labels") if key in metadata}
    return LocalPod(
        namespace=pod.namespace,
        name=metadata["name"],
        uid=metadata["uid"],
        static_hash=text(pod.annotations.get(MIRROR)),
        ending=not is_active(raw),
        expects_devices=frozenset(each.name for each in expecting if each.kind != INIT),
        in_gpu_init_step=any(each.kind == INIT and each.name not in finished for each in expecting),
        container_names={text(each.get("containerID")).rpartition("/")[2]: each["name"] for each in statuses},
        hami_cards=tuple(share.card for share in hami_shares(pod)),
        kai_groups=frozenset(
            value
            for key, value in texts(metadata.get("labels")).items()
            if key.partition("/")[0] == _KAI_GROUP
        ),
        manifest=orjson.dumps(afresh({"kind": "Pod", "metadata": kept, "spec": pod.spec})),
    )
