"""Ways to run the index code: on a file, on a Pod, and as the kubelet would run the init step."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import builders
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import admitted, review
from webhook.admission.rules.rule import Facts
from webhook.analysis.indices import files
from webhook.analysis.indices.mapping import decide
from webhook.model.policy.settings import Policy

LISTED = "gpu-warden.io/config-files"


def remapped(name, data, gpus=1, declared=()):
    """The new content, of the same type as `data`, and the decision."""
    config = files.load(name, data.encode() if isinstance(data, str) else data, declared)
    decision = decide([config.document], gpus)
    result = config.patched(decision.changes[0])
    return result.decode() if isinstance(data, str) else result, decision


def app(gpus=1, name="app", env=None, mounts=None, **fields):
    """`env` maps names to values or to valueFrom; `mounts` maps paths to a volume's name or to fields."""
    container = {"name": name, "image": "example.com/app:1", **fields}
    container.setdefault("resources", {"limits": {"nvidia.com/gpu": gpus}})
    if env:
        container["env"] = [
            {"name": key, "value" if isinstance(value, str) else "valueFrom": value}
            for key, value in env.items()
        ]
    if mounts:
        container["volumeMounts"] = [
            {"mountPath": path, **({"name": mount} if isinstance(mount, str) else mount)}
            for path, mount in mounts.items()
        ]
    return container


def pod(*containers, listed=None, volumes=None, annotations=None, name="pod", **spec):
    """The common builder, with the files to list and the volumes by name."""
    annotations = {**({LISTED: listed} if listed else {}), **(annotations or {})}
    if volumes:
        spec["volumes"] = [{"name": key, **source} for key, source in volumes.items()]
    return builders.pod(*containers, name=name, annotations=annotations, **spec)


class Admission:
    """`config_maps` gives each one's data, a whole object, or None if it is absent."""

    def __init__(self, manifest, config_maps=None, mode="enforce", fleet=None, **policy):
        objects = {
            ("ConfigMap", "team", name): data if data is None or "binaryData" in data else {"data": data}
            for name, data in (config_maps or {}).items()
        }
        request = Request.creating(manifest, "team")
        self.verdict = review(request, Policy(**policy), Facts(fleet, objects, is_live=True), mode)
        assert not self.verdict.crashes
        self.pod = admitted(request, self.verdict)
        self.app = self.pod["spec"]["containers"][0]
        self.env = {entry["name"]: entry.get("value") for entry in self.app.get("env", ())}
        self.init = self.pod["spec"].get("initContainers", [])
        ours = ("gpu-indices", "config-files")
        self.messages = [finding.message for finding in self.verdict.findings if finding.rule in ours]


def write_tree(root, contents):
    for name, content in contents.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


class Node:
    """Lays out a Pod's volumes as a kubelet does, and runs its init commands on them. No container runs:
    a mount is a symlink under a private root, and that root is put before the command's own paths."""

    def __init__(self, folder, manifest, objects=None, claims=None, image=None):
        self.folder = folder
        self.spec = manifest["spec"]
        self.image = image or folder / "empty-image"
        self.volumes = {
            volume["name"]: self._volume(volume, objects or {}, claims or {})
            for volume in self.spec.get("volumes", ())
        }
        self.log = ""

    def _volume(self, volume, objects, claims):
        if "persistentVolumeClaim" in volume:
            return claims[volume["persistentVolumeClaim"]["claimName"]]
        root = self.folder / "volumes" / volume["name"]
        root.mkdir(parents=True)
        if "emptyDir" in volume:
            return root
        version = root / "..2030_01_01"
        version.mkdir()
        (root / "..data").symlink_to(version.name)
        for part in volume.get("projected", {}).get("sources", [volume]):
            source = part.get("configMap") or part.get("secret") or {}
            data = objects.get(source.get("name") or source.get("secretName"), {})
            for item in source.get("items", [{"key": key, "path": key} for key in data]) if data else ():
                write_tree(version, {item["path"]: data[item["key"]]})
                (version / item["path"]).chmod(item.get("mode", source.get("defaultMode", 0o644)))
        for entry in version.iterdir():
            (root / entry.name).symlink_to(f"..data/{entry.name}")
        return root

    def start(self):
        """Returns the termination message of the init container that failed, or None."""
        for container in self.spec.get("initContainers", ()):
            if container["name"].startswith("gpu-warden-") and (message := self._run(container)):
                return message
        return None

    def _run(self, container):
        root = self.folder / "roots" / container["name"]
        shutil.rmtree(root, ignore_errors=True)
        for mount in container["volumeMounts"]:
            source = self.volumes[mount["name"]] / mount.get("subPath", "")
            if not source.exists():
                source.mkdir()
            link = root / mount["mountPath"].lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)
        args = [
            arg.replace("$$", "$").replace("/gpu-warden/", f"{root}/gpu-warden/") for arg in container["args"]
        ]
        termination_log = write_tree(root, {"termination-log": ""}) / "termination-log"
        if container["command"] == ["cp"]:
            command = ["cp", args[0], *(f"{self.image}{path}" for path in args[1:-1]), args[-1]]
        else:
            program = shutil.which(container["command"][0], path=str(Path(sys.executable).parent))
            command = [program, *container["command"][1:], *args, f"--termination-log={termination_log}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ)
        self.log += done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return (termination_log.read_text() or done.stderr) if done.returncode else None

    def path(self, path, container="app"):
        """What that container finds at a path."""
        everyone = self.spec["containers"] + self.spec.get("initContainers", [])
        mounts = next(each for each in everyone if each["name"] == container).get("volumeMounts", ())
        for mount in sorted(mounts, key=lambda mount: -len(mount["mountPath"].rstrip("/"))):
            if Path(path).is_relative_to(mount["mountPath"]):
                inside = Path(path).relative_to(mount["mountPath"])
                return self.volumes[mount["name"]] / mount.get("subPath", "") / inside
        return self.image / path.lstrip("/")

    def read(self, path, container="app"):
        return self.path(path, container).read_text()
