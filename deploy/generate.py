"""Writes the chart's generated files from the Python tables: python -m deploy.generate"""

import json
import re
import subprocess
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from webhook.admission.engine import scope
from webhook.admission.engine.catalog import RULES
from webhook.analysis.fleet.collections import COLLECTIONS
from webhook.model.gpu import bypasses, names
from webhook.model.gpu.vendors import VENDORS
from webhook.model.pod.annotations import CHANGES, NOTABLE, REPLACED
from webhook.model.pod.kinds import SCALABLE
from webhook.model.pod.model import Json
from webhook.model.policy.modes import MODE_LABEL, NEVER_CHECKED, Mode
from webhook.model.policy.schema import values_schema
from webhook.tools.demo.tools import tool

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "chart"
TABLES = CHART / "tables.yaml"
SCHEMA = CHART / "values.schema.json"

# One slip in an NVIDIA resource's name leaves one of these whole.
_WORDS = ("gpu", "nvidia", "priority")
_MIG_ATTEMPTS = ("^mig", "^[0-9]g[.]")


def _loosely(name: str) -> str:
    """The rules ignore punctuation when they look for a near miss."""
    return "[-_./]*".join(filter(str.isalnum, name))


def _glob(pattern: str) -> str:
    return "^" + pattern.replace(".", "[.]").replace("*", ".*")


def gpu_name_pattern() -> str:
    """Matches every GPU resource's name, and every near miss of one."""
    parts = [*_MIG_ATTEMPTS, _glob(names.DRA_PREFIX), *map(_loosely, _WORDS)]
    known = re.compile("|".join(parts))
    for vendor in VENDORS:
        parts += [_loosely(name) for name in vendor.resources if not known.search(name)]
        parts += [_glob(family) for family in vendor.families if not known.search(family)]
    return "(?i)" + "|".join(parts)


def _is_in(subject: str, wanted: bypasses.NameSet) -> str:
    """The API server pays for each step, so prefixes that are whole domains are looked up in one."""
    domains = [each[:-1] for each in wanted.prefixes if each.find("/") == len(each) - 1]
    tests = [f"{subject} in {list(wanted.exact)}"] if wanted.exact else []
    tests += [f"{subject}.split('/')[0] in {domains}"] if domains else []
    tests += [f"{subject}.startsWith({each!r})" for each in wanted.prefixes if each[:-1] not in domains]
    return " || ".join(tests)


def _conditions() -> dict[str, str]:
    """Pieces of CEL. Python's repr of these strings and lists is also their CEL."""
    harmless = {name: list(values) for name, values in bypasses.DEVICE_VARIABLES.items()}
    # Another webhook may give a GPU to a container that has our void.
    hides_grant = (
        f"variable.name == {bypasses.VISIBLE_DEVICES!r} && "
        f"c.?resources.?requests[{names.GPU!r}].orValue('0') != '0'"
    )
    granting = bypasses.DEVICE_ANNOTATIONS | bypasses.NameSet(bypasses.KAI_AMOUNTS)
    return {
        "gpuName": repr(gpu_name_pattern()),
        "capability": repr("(?i)" + "|".join(bypasses.CAPABILITIES)),
        "markerFolder": repr(PurePosixPath(bypasses.MARKER_FOLDER).name),
        "hostPaths": repr([place.removesuffix("*") for place in bypasses.HOST_PATHS]),
        "isGuardedVariable": f"variable.name in {list(harmless)} "
        f"? !(variable.?value.orValue('') in {harmless}[variable.name]) || {hides_grant} "
        f": {_is_in('variable.name', bypasses.RUNTIME_VARIABLES | bypasses.LIMIT_VARIABLES)}",
        "grantsDevices": _is_in("key", granting),
        "isAllocation": _is_in("key", bypasses.ALLOCATION_ANNOTATIONS),
        "needsSecondCall": _is_in(
            "key", bypasses.NameSet((NOTABLE,)) | granting | bypasses.ALLOCATION_ANNOTATIONS
        ),
        "kaiAnnotations": repr([*bypasses.KAI_AMOUNTS, bypasses.KAI_CONTAINER]),
        "modeLabel": repr(MODE_LABEL),
        "changes": repr(CHANGES),
        "replaced": repr(REPLACED),
    }


def _access() -> Json:
    """RBAC rules. The templates add the verbs for the fleet."""
    scalable = scope.by_group((kind.group, kind.resource) for kind in SCALABLE.values())
    whole = scope.by_group((each.group, each.resource) for each in COLLECTIONS if not each.name)
    named = [
        {"apiGroups": [each.group], "resources": [each.resource], "resourceNames": [each.name]}
        for each in COLLECTIONS
        if each.name
    ]
    return {"scalable": [rule | {"verbs": ["get"]} for rule in scalable], "fleet": whole + named}


def tables() -> str:
    data = {
        "rules": {
            "newPods": scope.NEW_PODS,
            "podUpdates": scope.POD_UPDATES,
            "podStatus": scope.POD_STATUS,
            "workloads": scope.WORKLOAD_CHANGES,
            "namespaces": scope.NAMESPACE_CHANGES,
        },
        "namespaces": {**{mode: scope.namespaces_in(mode) for mode in Mode}, "unknown": scope.UNKNOWN_MODE},
        "neverChecked": NEVER_CHECKED,
        "access": _access(),
    }
    plain = json.loads(json.dumps(data))  # without enums, and without shared lists that YAML would alias
    text = yaml.safe_dump(plain, default_flow_style=None, sort_keys=False, width=110)
    cel = "".join(f"  {name}: |-\n    {piece}\n" for name, piece in _conditions().items())
    return f"# Written by `python -m deploy.generate`. Do not edit.\n{text}cel:\n{cel}"


def _closed(schema: Any) -> Any:
    """Makes each mapping that lists its properties refuse any other."""
    if not isinstance(schema, dict):
        return schema
    closed: Json = {key: _closed(value) for key, value in schema.items()}
    return {"type": "object", "additionalProperties": False, **closed} if "properties" in closed else closed


def schema() -> str:
    values = _closed(yaml.safe_load((DEPLOY / "values.schema.yaml").read_text()))
    del values["definitions"]  # they only hold YAML's anchors
    values["properties"]["policy"] = values_schema([rule.id for rule in RULES])
    note = {"$comment": "Written by `python -m deploy.generate` from deploy/values.schema.yaml. Do not edit."}
    return json.dumps(note | values, indent=2) + "\n"


def main() -> None:
    TABLES.write_text(tables())
    SCHEMA.write_text(schema())
    subprocess.run(["env", f"HELM={tool('helm')}", DEPLOY / "manifests" / "render.sh"], check=True)


if __name__ == "__main__":
    main()
