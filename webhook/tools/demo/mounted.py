"""What a container would find in its ConfigMap mounts, with a temporary folder in a kubelet's place."""

import tempfile
from pathlib import Path

from webhook.admission.init_step import names
from webhook.model.pod.model import Json
from webhook.tools.demo.processes import gpu_warden_output


def config_files(spec: Json, config_maps: list[Json]) -> dict[str, str]:
    """The first container's files by path, after any init step of ours has really run."""
    if not config_maps:
        return {}
    data = {each["metadata"]["name"]: each["data"] for each in config_maps}
    app = spec["containers"][0]
    with tempfile.TemporaryDirectory(prefix="gpu-warden-") as scratch:
        volumes = Path(scratch)
        for volume in spec["volumes"]:
            (volumes / volume["name"]).mkdir()
            for key, text in data.get(volume.get("configMap", {}).get("name"), {}).items():
                (volumes / volume["name"] / key).write_text(text)
        for step in spec.get("initContainers", []):
            if step["name"] == names.step_name(app["name"]):
                _run(step, volumes)
        return {
            f"{path}/{file.name}": file.read_text()
            for path, folder in _mounts(app, volumes).items()
            for file in sorted(folder.iterdir())
        }


def _mounts(container: Json, volumes: Path) -> dict[str, Path]:
    return {
        mount["mountPath"]: volumes / mount["name"] / mount.get("subPath", "")
        for mount in container["volumeMounts"]
    }


def _run(step: Json, volumes: Path) -> None:
    arguments = [*step["command"][1:], *step["args"]]
    for path, folder in _mounts(step, volumes).items():
        arguments = [argument.replace(path, str(folder)) for argument in arguments]
    gpu_warden_output(arguments, "the init step")
