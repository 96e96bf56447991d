"""The injected init containers: as able to read as the app, and no more costly or privileged."""

import re
from typing import Any

from webhook.admission.init_step import names
from webhook.admission.init_step.arguments import escaped
from webhook.analysis.fleet.limit_ranges import Floors
from webhook.model.gpu.names import STANDARD
from webhook.model.gpu.quantity import milli, whole
from webhook.model.pod.model import Container, Json, Pod
from webhook.model.pod.unvalidated import dig
from webhook.model.policy.settings import Policy

_IDENTITY = ("runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions")
# What root needs to read another user's file and to hand its copy back to that user.
_FILE_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER")
# The rest of what a container has by default.
_OTHER_CAPABILITIES = (
    "AUDIT_WRITE", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP",
    "SETUID", "SYS_CHROOT",
)  # fmt: skip


def obstacle(pod: Pod) -> str:
    """Why the step cannot serve this Pod; empty if it can."""
    if "windows" in (dig(pod.spec, ("os", "name")), pod.node_selector.get("kubernetes.io/os")):
        return "the init step that patches files does not run on Windows"
    if "kata" in (pod.spec.get("runtimeClassName") or ""):
        # The step would write to the guest's memory, and the app's subPath would show the host's folder.
        return "under Kata the app would not see the init step's patched copy"
    return ""


def step(
    pod: Pod, app: Container, policy: Policy, args: list[str], mounts: list[Json], env: list[Json]
) -> Json:
    security = _security(pod, app)
    if _may_be_root(pod, app) and _inherited(pod, app, "runAsUser") is None:
        # The app runs as its image's user, whom we cannot know. Root can read whatever that user can.
        security["runAsUser"] = 0
        if _inherited(pod, app, "runAsGroup") is None:
            security["runAsGroup"] = 0
    return {
        "name": names.step_name(app.name),
        "image": policy.init_image,
        "imagePullPolicy": policy.init_pull_policy,
        "command": ["gpu-warden", "overlay"],
        "args": args,
        **_environment(app, mounts, env),
        "volumeMounts": [*mounts, {"name": names.step_name(app.name), "mountPath": names.OUT}],
        **_common(security),
    }


def copier(pod: Pod, app: Container, batch: int, paths: list[str], env: list[Json]) -> Json:
    """Runs `cp` in the app's image, as the app's user, to bring files where the step can read them."""
    # As root, `cp -p` fails if it may not hand the copy to the original's owner.
    can_preserve = not _may_be_root(pod, app) or {"CHOWN", "FOWNER"} <= set(_capabilities(pod, app))
    mount = {"name": names.step_name(app.name), "mountPath": names.OUT, "subPath": names.image_folder(batch)}
    return {
        "name": names.copier_name(app.name, batch),
        **{key: app.raw[key] for key in ("image", "imagePullPolicy") if key in app.raw},
        "command": ["cp"],
        "args": ["-fLp" if can_preserve else "-fL", *map(escaped, paths), names.OUT],
        "env": env,
        "volumeMounts": [mount],
        **_common(_security(pod, app)),
    }


def _common(security: Json) -> Json:
    return {
        "securityContext": security,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def resources(app: Container, floors: Floors) -> Json:
    """The app's own amounts keep the QoS class, satisfy the LimitRange that the app satisfies, and add
    nothing to the Pod's total, since an init container ends before the app starts."""
    # A LimitRange gives its default for whatever a container does not name. By now the app names all that.
    own = {name: "0" for name in (*app.limits, *app.requests) if name not in STANDARD}
    if cpus := _exclusive_cpus(app):
        own["cpu"] = f"{cpus * 1000 - 1}m"
    own = {name: amount for name, amount in own.items() if (milli(amount) or 0) >= floors.get(name, 0)}
    both = {"limits": app.limits, "requests": app.requests}
    return {kind: {**amounts, **own} for kind, amounts in both.items() if amounts or own}


def _exclusive_cpus(app: Container) -> int | None:
    """Those that the static CPU manager would set aside. The app would inherit the step's, on a NUMA node
    that was chosen with no regard to its GPU. A fraction of a CPU gets none."""
    is_guaranteed = all(
        name in app.limits and milli(app.requests.get(name, app.limits[name])) == milli(app.limits[name])
        for name in ("cpu", "memory")
    )
    return whole(app.limits["cpu"]) if is_guaranteed else None


def _inherited(pod: Pod, app: Container, key: str) -> Any:
    own = app.security.get(key)
    return (pod.spec.get("securityContext") or {}).get(key) if own is None else own


def _may_be_root(pod: Pod, app: Container) -> bool:
    return not (_inherited(pod, app, "runAsUser") or _inherited(pod, app, "runAsNonRoot"))


def _capabilities(pod: Pod, app: Container) -> list[str]:
    """Those of the file capabilities that the app has itself."""
    add, drop = app.capabilities("add"), app.capabilities("drop")
    held = [name for name in _FILE_CAPABILITIES if name not in drop and (name in add or "ALL" not in drop)]
    return held if _may_be_root(pod, app) else []


def _only(held: list[str], app: Container) -> Json:
    """Adds nothing that the app does not add: OpenShift's anyuid refuses even a default capability there."""
    if set(app.capabilities("add")).issuperset(held):
        return {"drop": ["ALL"]} | ({"add": held} if held else {})
    return {"drop": sorted({*_OTHER_CAPABILITIES, *_FILE_CAPABILITIES}.difference(held))}


def _security(pod: Pod, app: Container) -> Json:
    security = {key: app.security[key] for key in _IDENTITY if app.security.get(key) is not None}
    if app.security.get("seccompProfile"):
        security["seccompProfile"] = {"type": "RuntimeDefault"}
    return security | {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": _only(_capabilities(pod, app), app),
    }


def _environment(app: Container, mounts: list[Json], env: list[Json]) -> Json:
    """A subPathExpr needs the variables that it names, and those that they name in turn."""
    wanted = {name for mount in mounts for name in _variables(mount.get("subPathExpr"))}
    entries = []
    for entry in reversed(app.env if wanted else ()):
        if entry.get("name") in wanted:
            entries.append(entry)
            wanted.update(_variables(entry.get("value")))
    needs_sources = wanted.difference(app.env_names) and app.raw.get("envFrom")
    return {"env": [*reversed(entries), *env]} | ({"envFrom": app.raw["envFrom"]} if needs_sources else {})


def _variables(text: str | None) -> list[str]:
    return re.findall(r"\$\(([^()]+)\)", text) if text else []
