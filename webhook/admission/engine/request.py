"""The request of an AdmissionReview."""

from datetime import UTC, datetime
from typing import Any, Self

from webhook.model.errors import UserError
from webhook.model.pod import field_types
from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.unvalidated import mapping

CREATE = "CREATE"
UPDATE = "UPDATE"
MIRROR = "kubernetes.io/config.mirror"
_TYPES = {
    **dict.fromkeys(("uid", "operation", "namespace", "name", "subResource"), str),
    "dryRun": bool,
    "kind": {"group": str, "kind": str},
    "resource": {"resource": str},
    "userInfo": {"username": str, "groups": list},
    "object": dict,
    "oldObject": dict,
}


class MalformedReview(UserError):  # noqa: N818
    """Not something that an API server would send."""


class Request:
    def __init__(self, raw: Any) -> None:
        for fault in field_types.against(_TYPES, raw, "request"):
            raise MalformedReview(fault.cause)
        self.uid: str = raw.get("uid") or ""
        self.operation: str = raw.get("operation") or ""
        if not self.uid or self.operation not in (CREATE, UPDATE, "DELETE", "CONNECT"):
            raise MalformedReview("request needs a uid, and an operation: CREATE, UPDATE, DELETE or CONNECT")
        self.object: Json = raw.get("object") or {}
        self.old_object: Json = raw.get("oldObject") or {}
        if not self.object and self.operation in (CREATE, UPDATE):
            raise MalformedReview(f"request.object is empty, but {self.operation} needs one")
        if not self.old_object and self.operation == UPDATE:
            raise MalformedReview("request.oldObject is empty, but UPDATE needs one")
        kind, user = raw.get("kind") or {}, raw.get("userInfo") or {}
        self.kind: str = kind.get("kind") or str(self.object.get("kind") or "")
        self.group: str = kind.get("group") or "" if kind else group_of(self.object)
        self.is_pod = self.kind == "Pod" and not self.group
        self.namespace: str = raw.get("namespace") or ""
        self.name: str = raw.get("name") or ""
        self.resource: str = (raw.get("resource") or {}).get("resource") or ""
        self.sub_resource: str = raw.get("subResource") or ""
        self.user: str = user.get("username") or ""
        self.groups = [group for group in user.get("groups") or () if isinstance(group, str)]
        self.dry_run: bool = raw.get("dryRun") or False
        self.day = datetime.now(UTC).date()
        """When it arrived, by which exemptions expire."""
        self.pods: dict[int, Pod] = {}
        """Pods that needs() has read, by the id of their JSON, so that review() need not read them again."""

    @property
    def is_for_mirror_pod(self) -> bool:
        """Anyone can write the annotation, so it counts only when a kubelet asks."""
        return "system:nodes" in self.groups and MIRROR in mapping(self.object, "metadata", "annotations")

    @classmethod
    def creating(cls, holder: Json, namespace: str, user: str = "") -> Self:
        """The request that `kubectl create` would cause."""
        asked = {"uid": "offline", "operation": CREATE, "userInfo": {"username": user}}
        return cls({**asked, "namespace": namespace, "object": holder})
