"""The parts of admission.k8s.io/v1 that we read and write, as types over the parsed JSON."""

from typing import Any, NotRequired, TypedDict

from webhook.model.pod.model import Json


class GroupKind(TypedDict, total=False):
    group: str
    kind: str


class GroupResource(TypedDict, total=False):
    resource: str


class UserInfo(TypedDict, total=False):
    username: str
    groups: list[Any]


class AdmissionRequest(TypedDict, total=False):
    uid: str
    operation: str
    namespace: str
    name: str
    subResource: str
    dryRun: bool
    kind: GroupKind
    resource: GroupResource
    userInfo: UserInfo
    object: Json
    oldObject: Json


class RefusalStatus(TypedDict):
    code: int
    message: str
    reason: NotRequired[str]
    details: NotRequired[dict[str, int]]


class AdmissionResponse(TypedDict):
    uid: str
    allowed: bool
    status: NotRequired[RefusalStatus]
    patchType: NotRequired[str]
    patch: NotRequired[str]
    warnings: NotRequired[list[str]]
    auditAnnotations: NotRequired[dict[str, str]]
