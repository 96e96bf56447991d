"""The request of an AdmissionReview."""

from datetime import UTC, datetime
from functools import cache
from typing import Any, Self, cast, get_origin, get_type_hints, is_typeddict

from webhook.admission.engine.admission_review import AdmissionRequest
from webhook.model.errors import UserError
from webhook.model.pod.field_types import describe
from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.unvalidated import mapping

CREATE = "CREATE"
UPDATE = "UPDATE"
MIRROR = "kubernetes.io/config.mirror"


class MalformedReview(UserError):  # noqa: N818
    """Not something that an API server would send."""


@cache
def _fields(declared: type) -> list[tuple[str, type, type | None]]:
    """Each field's name, its type in parsed JSON, and the declaration of its own fields if it has one."""
    return [
        (name, dict, hint) if is_typeddict(hint) else (name, get_origin(hint) or hint, None)
        for name, hint in get_type_hints(declared).items()
    ]


def _check_types(sent: Any, declared: type, prefix: str) -> None:
    for name, expected, inner in _fields(declared):
        if (value := sent.get(name)) is None:
            continue
        if type(value) is not expected:
            raise MalformedReview(f"{prefix}.{name} is {describe(value)}, but must be {describe(expected())}")
        if inner:
            _check_types(value, inner, f"{prefix}.{name}")


class Request:
    def __init__(self, sent: Any) -> None:
        if not isinstance(sent, dict):
            raise MalformedReview(f"request is {describe(sent)}, but must be a mapping")
        _check_types(sent, AdmissionRequest, "request")
        raw = cast(AdmissionRequest, sent)
        self.uid = raw.get("uid") or ""
        self.operation = raw.get("operation") or ""
        if not self.uid or self.operation not in (CREATE, UPDATE, "DELETE", "CONNECT"):
            raise MalformedReview("request needs a uid, and an operation: CREATE, UPDATE, DELETE or CONNECT")
        self.object = raw.get("object") or {}
        self.old_object = raw.get("oldObject") or {}
        if not self.object and self.operation in (CREATE, UPDATE):
            raise MalformedReview(f"request.object is empty, but {self.operation} needs one")
        if not self.old_object and self.operation == UPDATE:
            raise MalformedReview("request.oldObject is empty, but UPDATE needs one")
        kind, user = raw.get("kind") or {}, raw.get("userInfo") or {}
        self.kind = kind.get("kind") or str(self.object.get("kind") or "")
        self.group = kind.get("group") or "" if kind else group_of(self.object)
        self.is_pod = self.kind == "Pod" and not self.group
        self.namespace = raw.get("namespace") or ""
        self.name = raw.get("name") or ""
        self.resource = (raw.get("resource") or {}).get("resource") or ""
        self.sub_resource = raw.get("subResource") or ""
        self.user = user.get("username") or ""
        self.groups = [group for group in user.get("groups") or () if isinstance(group, str)]
        self.dry_run = raw.get("dryRun") or False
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
        return cls(
            AdmissionRequest(
                uid="offline",
                operation=CREATE,
                namespace=namespace,
                userInfo={"username": user},
                object=holder,
            )
        )
