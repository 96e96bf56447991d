"""Finds the Pod specs in an object: a Pod, a built-in workload, or any custom resource."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from webhook.model.pod.finding import Edit
from webhook.model.pod.kinds import BUILT_IN_WORKLOADS, Layout, is_patched_by_roles, kind_of, named
from webhook.model.pod.model import FieldPath, Json, Pod
from webhook.model.pod.unvalidated import dig, mapping

BUILT_IN: dict[tuple[str, str], FieldPath] = {
    ("", "Pod"): (),
    ("", "PodTemplate"): ("template",),
    **{(each.group, each.kind): each.template for each in BUILT_IN_WORKLOADS},
}
# In a KServe predictor, each of these keys holds a container.
_KSERVE_MODELS = (
    "model huggingface lightgbm onnx paddle pmml pytorch sklearn tensorflow triton xgboost".split()  # noqa: SIM905
)
_DEEPEST = 20


class Template:
    """A Pod's metadata and spec, where they stand in their object."""

    def __init__(self, raw: Any, at: FieldPath) -> None:
        self.raw = raw
        self.at = at

    def locate(self, path: FieldPath) -> FieldPath:
        """A path within the Pod as a path within the object."""
        return self.at + path

    def locate_edits(self, edits: Sequence[Edit]) -> list[Edit]:
        return [edit._replace(path=self.locate(edit.path)) for edit in edits]

    def put_back(self, holder: Json, pod: Json) -> None:
        """Writes a changed Pod into a copy of the object."""
        dig(holder, self.at).update(pod)


class _BareSpec(Template):
    """A Pod spec with no template around it, as KServe writes them."""

    def __init__(self, node: Json, at: FieldPath, model: str | None) -> None:
        self.model = model
        spec = {key: value for key, value in node.items() if key not in (model, "annotations")}
        if model:
            spec["containers"] = [
                {"name": "kserve-container", **node[model]},
                *(node.get("containers") or ()),
            ]
        super().__init__({"metadata": {"annotations": node.get("annotations")}, "spec": spec}, at)

    def locate(self, path: FieldPath) -> FieldPath:
        inner = path[1:]
        if self.model and inner[:1] == ("containers",) and len(inner) > 1:
            index = int(inner[1])
            inner = (("containers", index - 1) if index else (self.model,)) + inner[2:]
        return self.at + inner

    def put_back(self, holder: Json, pod: Json) -> None:
        node, spec = dig(holder, self.at), pod["spec"]
        if self.model:
            model, *others = spec.pop("containers")
            if "name" not in node[self.model]:
                del model["name"]
            spec |= {self.model: model} | ({"containers": others} if others else {})
        if node.get("annotations"):
            spec["annotations"] = pod["metadata"]["annotations"]
        node.update(spec)


class _Trainer(Template):
    """A TrainJob overrides a few fields of one container. The rest of its Pod is in its runtime."""

    _FIELDS: ClassVar = {
        "image": "image",
        "command": "command",
        "args": "args",
        "env": "env",
        "resources": "resourcesPerNode",
    }

    def __init__(self, trainer: Json) -> None:
        container = {ours: trainer[theirs] for ours, theirs in self._FIELDS.items() if theirs in trainer}
        super().__init__({"spec": {"containers": [{"name": "node", **container}]}}, ("spec", "trainer"))

    def locate(self, path: FieldPath) -> FieldPath:
        field = self._FIELDS.get(str(path[3])) if path[1:2] == ("containers",) and len(path) > 3 else None
        return (*self.at, field, *path[4:]) if field else self.at

    def locate_edits(self, edits: Sequence[Edit]) -> list[Edit]:
        located = super().locate_edits(edits)
        return [] if any(edit.path == self.at for edit in located) else located

    def put_back(self, holder: Json, pod: Json) -> None:
        container = pod["spec"]["containers"][0]
        dig(holder, self.at).update(
            {theirs: container[ours] for ours, theirs in self._FIELDS.items() if ours in container}
        )


def is_partial(pod: Pod) -> bool:
    """Whether another object completes its containers, as a runtime and the job that names it do."""
    kind = kind_of(pod.workload)
    if kind.layout is Layout.PREDICTOR and kind.kind == "InferenceService":
        # Only a predictor that has a model has a runtime.
        predictor = mapping(pod.workload, "spec", "predictor")
        return pod.at[:2] == ("spec", "predictor") and any(key in predictor for key in _KSERVE_MODELS)
    return kind.granted_later or is_patched_by_roles(pod.at)


def _is_pod_spec(node: Any) -> bool:
    containers = node.get("containers") if isinstance(node, dict) else None
    return isinstance(containers, list) and any(isinstance(each, dict) for each in containers)


def _search(node: Any, at: FieldPath, kserve: bool) -> Iterator[Template]:
    if len(at) > _DEEPEST:
        return
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from _search(item, (*at, index), kserve)
    elif isinstance(node, dict):
        models = _KSERVE_MODELS if kserve and at == ("spec", "predictor") else ()
        model = next((key for key in models if isinstance(node.get(key), dict)), None)
        if model or _is_pod_spec(node):
            found: Template = _BareSpec(node, at, model)
        elif _is_pod_spec(node.get("spec")):
            found = Template(node, at)
        else:
            for key, value in node.items():
                yield from _search(value, (*at, key), kserve)
            return
        yield found
        if isinstance(node.get("workerSpec"), dict):
            yield from _search(node["workerSpec"], (*at, "workerSpec"), kserve)


def find(holder: Json, group: str, kind: str) -> list[Template]:
    if (group, kind) in BUILT_IN:
        at = BUILT_IN[group, kind]
        return [Template(dig(holder, at), at)]
    if kind.endswith("Policy"):  # policy engines write patterns that look like Pod specs
        return []
    layout = named(group, kind).layout
    if layout is Layout.TRAINER:
        # Without resources of its own it takes its runtime's, so what it is granted is unknown.
        trainer = mapping(holder, "spec", "trainer")
        return [_Trainer(trainer)] if trainer.get("resourcesPerNode") else []
    return list(_search(holder.get("spec"), ("spec",), layout is Layout.PREDICTOR))
