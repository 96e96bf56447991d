"""A thin, read-only view of a Pod's parsed JSON. `raw` keeps every field, known or not.

Its fields have the types in `field_types`.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, TypeVar, TypeVarTuple

from webhook.model.gpu.grant import Grant
from webhook.model.gpu.names import STANDARD

Json = dict[str, Any]
FieldPath = tuple[str | int, ...]
"""Keys from the Pod (or Pod template) down: ("spec", "containers", 0, "env")."""

CONTAINER = "container"
INIT = "init container"
SIDECAR = "sidecar"
EPHEMERAL = "ephemeral container"

CLUSTER_CA = "kube-root-ca.crt"  # in nearly every Pod, and never a config
NOTHING: Mapping[str, Any] = {}
CONTAINER_LISTS = (("initContainers", INIT), ("containers", CONTAINER), ("ephemeralContainers", EPHEMERAL))


class Container:
    """A container of any kind."""

    def __init__(self, raw: Json, kind: str, path: FieldPath) -> None:
        self.raw = raw
        self.path = path
        self.kind = SIDECAR if kind is INIT and raw.get("restartPolicy") == "Always" else kind
        self.name: str = raw.get("name") or ""
        self.resources: Mapping[str, Any] = raw.get("resources") or NOTHING
        self.limits: Mapping[str, Any] = self.resources.get("limits") or NOTHING
        self.requests: Mapping[str, Any] = self.resources.get("requests") or NOTHING
        self.security: Mapping[str, Any] = raw.get("securityContext") or NOTHING
        self.privileged: bool = self.security.get("privileged") or False
        self.env: list[Json] = raw.get("env") or []
        self.env_names: list[str] = [entry.get("name") or "" for entry in self.env] if self.env else []
        self._positions: dict[str, list[int]] | None = None
        self.has_unread_claim = False
        """It uses a DRA claim that may or may not be a GPU's. Set with the grant."""
        self.grant: Grant | None = None
        """Set by the engine before any rule runs. A GPU container is one that has a grant."""
        self.lender = ""
        """Set with it: a sharing system that we do not model, which the Pod's metadata asks for a GPU."""
        self.derived: dict[Hashable, Any] = {}
        """What several rules need is worked out once, and kept here."""

    def positions(self, variable: str) -> list[int]:
        """Where env has that name. It may repeat, and the last entry wins."""
        if self._positions is None:
            self._positions = {}
            for index, name in enumerate(self.env_names):
                self._positions.setdefault(name, []).append(index)
        return self._positions.get(variable, [])

    def capabilities(self, key: str) -> list[str]:
        """Those under `add` or `drop`. Runtimes ignore case, and some accept the kernel's prefix."""
        listed = (self.security.get("capabilities") or NOTHING).get(key) or ()
        return list(dict.fromkeys(name.upper().removeprefix("CAP_") for name in listed))

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"'


class Pod:
    """A Pod, or the Pod template of a workload."""

    def __init__(self, raw: Json, namespace: str, workload: Json | None = None, at: FieldPath = ()) -> None:
        self.raw = raw
        self.namespace = namespace
        self.workload = workload
        """The whole object that holds this template; None for a Pod."""
        self.at = at
        """Where this template stands in the workload."""
        self.metadata: Mapping[str, Any] = raw.get("metadata") or NOTHING
        self.annotations: Mapping[str, Any] = self.metadata.get("annotations") or NOTHING
        self.spec: Json = raw["spec"]
        self.containers = [
            Container(container, kind, ("spec", key, index))
            for key, kind in CONTAINER_LISTS
            if key in self.spec
            for index, container in enumerate(self.spec[key] or ())
        ]
        """Containers of every kind, in the order in which they start."""
        self.gpu_containers: list[Container] = []
        self.derived: dict[Hashable, Any] = {}
        """What several rules need is worked out once, and kept here."""
        self.extended_resources = [each for container in self.containers for each in _extended(container)]
        """Each one's container, name, amount and path. A limit stands for its request."""
        self.config_map_volumes = {
            volume.get("name"): sources
            for volume in self.spec.get("volumes") or ()
            if (sources := config_map_sources(volume))
        }

    @property
    def node_selector(self) -> dict[str, str]:
        """A copy. An API server reads a null value as an empty one."""
        return {key: value or "" for key, value in (self.spec.get("nodeSelector") or NOTHING).items()}

    @property
    def controller(self) -> Json | None:
        """The owner reference of whatever manages this Pod."""
        return controller_of(self.metadata)


_Holder = TypeVar("_Holder", Pod, Container)
_Rest = TypeVarTuple("_Rest")
_Result = TypeVar("_Result")


def once(work: Callable[[_Holder, *_Rest], _Result]) -> Callable[[_Holder, *_Rest], _Result]:
    """Keeps the result with the Pod or container. Any further arguments must stay the same in a review."""

    def kept(holder: _Holder, *rest: *_Rest) -> _Result:
        if work not in holder.derived:
            holder.derived[work] = work(holder, *rest)
        result: _Result = holder.derived[work]
        return result

    return kept


def _extended(container: Container) -> Iterator[tuple[Container, str, object, FieldPath]]:
    for name, amount in container.limits.items():
        if name not in STANDARD:
            yield container, name, amount, (*container.path, "resources", "limits", name)
    for name, amount in container.requests.items():
        if name not in STANDARD and name not in container.limits:
            yield container, name, amount, (*container.path, "resources", "requests", name)


def config_map_sources(volume: Json) -> list[Json]:
    """The `configMap` parts of a plain or projected volume."""
    return [
        source
        for part in (volume.get("projected") or NOTHING).get("sources") or (volume,)
        if (source := part.get("configMap")) and source.get("name") not in (None, "", CLUSTER_CA)
    ]


def controller_of(metadata: Mapping[str, Any]) -> Json | None:
    return next((owner for owner in metadata.get("ownerReferences") or () if owner.get("controller")), None)


def controller_or_pod(metadata: Mapping[str, Any]) -> Json:
    """What stands for a Pod in a report, with the fields of an owner reference."""
    return controller_of(metadata) or {"apiVersion": "v1", "kind": "Pod", **metadata}


def dotted(path: FieldPath) -> str:
    """`spec.containers[0].resources.limits[nvidia.com/gpu]`, as Kubernetes writes field paths."""
    steps = (f".{key}" if isinstance(key, str) and key.isalnum() else f"[{key}]" for key in path)
    return "".join(steps).removeprefix(".")
