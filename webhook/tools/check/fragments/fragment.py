"""A part of a container, as a Pod that the rules can read."""

from collections.abc import Iterator, Sequence
from typing import Any

from webhook.model.gpu import mig, names
from webhook.model.gpu.quantity import milli
from webhook.model.pod.finding import Action, Edit, Finding
from webhook.model.pod.model import FieldPath, Json
from webhook.model.pod.unvalidated import dig, mapping, objects, sequence, text
from webhook.tools.check.fragments.trees import Tree

_CONTAINER = ("spec", "containers", 0)
_SECURITY = ("containerSecurityContext", "securityContext")
_ENV = ("env", "extraEnv", "extraEnvVars")
_ABOUT_A_NAME = ("gpu-name", "mig-profile", "mig-strategy")


def is_gpu_name(name: object) -> bool:
    """Rightly spelt or not. One with no domain, such as `gpu`, may be a chart's or a kind's own word."""
    if not isinstance(name, str) or "/" not in name:
        return False
    return bool(names.lookup(name)) or names.says_gpu(name) or mig.is_attempt(name)


def _image(written: Any) -> str:
    parts = [mapping(written).get(key) for key in ("registry", "repository")]
    return text(written) or "/".join(filter(None, map(text, parts)))


def _variables(env: Any) -> Iterator[tuple[str | int, Json]]:
    """Each entry's key, and the entry as a Pod has it. Charts also take `NAME: value`."""
    for key, item in env.items() if isinstance(env, dict) else enumerate(sequence(env)):
        entry = item if isinstance(item, dict) else {"value": item}
        name = entry.get("name", key)
        is_deleted = item is None or entry.get("$patch") == "delete"  # from a chart's defaults, or a base
        if isinstance(name, str) and not is_deleted:
            source: Json = {"valueFrom": {"fieldRef": {}}} if entry.get("valueFrom") else {}
            yield key, {"name": name, **(source or {"value": text(entry.get("value"))})}


class Fragment:
    """Whatever has another type than in a Pod, or is still to be filled in, is left out."""

    def __init__(self, tree: Tree, at: FieldPath, sides: dict[str, str], bare: str = "") -> None:
        """`sides` has the keys under `at` that hold amounts. There, `bare` stands for NVIDIA's GPU."""
        self.tree, self.at, self._bare = tree, at, bare
        is_in_container = bool(at) and "resource" in str(at[-1]).lower()
        self._holder = at[:-1] if is_in_container else at
        self._places: dict[FieldPath, FieldPath] = {(): self._holder, ("resources",): at}
        self.asks: list[FieldPath] = []
        """Where it names a GPU or a claim, as written."""
        self._container: Json = {"resources": {}}
        self.pod: Json = {"kind": "Pod", "spec": {"containers": [self._container]}}
        for side, key in sides.items():
            self._add_amounts(side, key)
        if is_in_container and objects(dig(tree.value, (*at, "claims"))):
            self.asks.append(tree.locate((*at, "claims")))
        if self.asks:
            self._add_neighbours(mapping(dig(tree.value, self._holder)))

    def _add_amounts(self, side: str, key: str) -> None:
        amounts = self._container["resources"][side] = {}
        self._places["resources", side] = (*self.at, key)
        for written, amount in mapping(dig(self.tree.value, (*self.at, key))).items():
            name = names.GPU if written == self._bare else written
            if is_gpu_name(name) and amount not in (None, "") and not isinstance(amount, dict | list | bool):
                self._places["resources", side, name] = (*self.at, key, written)
                if milli(amount) != 0:
                    self.asks.append(self.tree.locate((*self.at, key, written)))
                if milli(amount) is not None:
                    amounts[name] = amount

    def _add_neighbours(self, holder: Json) -> None:
        container, at = self._container, self._holder
        is_keyed = at[-2:-1] in (("containers",), ("initContainers",)) and isinstance(at[-1], str)
        container["name"] = text(holder.get("name")) or (at[-1] if is_keyed else "")
        container["image"] = _image(holder.get("image"))
        for key in ("command", "args"):
            if isinstance(holder.get(key), list):
                container[key] = list(map(text, holder[key]))
        if key := next((key for key in _SECURITY if mapping(holder, key).get("privileged") is True), ""):
            container["securityContext"] = {"privileged": True}
            self._places["securityContext",] = (*at, key)
        container["env"] = []
        for key in _ENV:
            for position, entry in _variables(holder.get(key)):
                self._places["env", len(container["env"])] = (*at, key, position)
                container["env"].append(entry)

    def _in_tree(self, path: FieldPath) -> FieldPath:
        inner = path[len(_CONTAINER) :]
        end = next(end for end in range(len(inner), -1, -1) if inner[:end] in self._places)
        return self._places[inner[:end]] + inner[end:]

    def _written(self, edits: Sequence[Edit]) -> list[Edit]:
        """All of them where they belong, or none."""
        moved = [edit._replace(path=self._in_tree(edit.path)) for edit in edits]
        removed = [edit.path[:-1] for edit in moved if edit.action == Action.REMOVE]
        for edit, (action, path, _) in zip(edits, moved, strict=True):
            parent = dig(self.tree.value, path[:-1])
            # Without its list, a chart's or a base's own would count again.
            empties_list = isinstance(parent, list) and removed.count(path[:-1]) == len(parent)
            is_whole_entry = edit.path[-2] == "env" and action != Action.REMOVE
            if empties_list or is_whole_entry or dig(self.tree.value, path) is None:
                return []
        written = list(map(self.tree.locate_edit, moved))
        return [] if None in written else list(filter(None, written))

    def relocate(self, finding: Finding) -> None:
        """Turns a finding on the Pod into one on what was written."""
        path = self._in_tree(finding.path)
        if path[-1:] == (self._bare,):
            finding.message = finding.message.replace(names.GPU, self._bare)
        finding.path = self.tree.locate(path, of_key=finding.rule in _ABOUT_A_NAME)
        finding.suggestion = self._written(finding.suggestion)
