"""Keys that are an index only to one app, known by its program or by the keys around them."""

from webhook.analysis.commands import catalog
from webhook.analysis.commands.catalog import Naming
from webhook.analysis.commands.sizes import size_of
from webhook.analysis.indices import keys
from webhook.analysis.indices.sites import Field, Role

_ROLES = {Naming.GRANTED: Role.GRANTED, Naming.LOCALHOST: Role.GRANTED, Naming.OTHER_DEVICE: Role.NOT_A_GPU}
_LIGHTNING_KEYS = ("accelerator", "strategy", "max_epochs", "accumulate_grad_batches", "distributed_backend")
_MOST_IN_A_ROW = 64
_MOST_FLAGS = 128
_MODULES = frozenset({"", "model", "transformer", "encoder", "decoder", "lm_head"})
_YOLO_TASKS = ("detect", "segment", "classify", "pose", "obb")
_GPU_WORDS = ("cuda", "gpu", "tensorrt", "rocm")


def naming_of(field: Field) -> Naming | None:
    name = keys.name_of(field.path[-1])
    if owner := catalog.BY_OWN_KEY.get(name):
        return owner.own_keys[name]
    app = catalog.BY_NAME.get(field.app)
    return app.naming.get(name) if app else None


def width_of(field: Field) -> int | None:
    """How many GPUs the app takes from this index on. None if that is hidden."""
    if naming_of(field) is not Naming.FIRST:
        return 1
    if len(field.siblings) > _MOST_FLAGS:
        return None
    flags = [f"--{key}={_sibling(field, key)}" for key in field.siblings]
    size = size_of(catalog.BY_OWN_KEY[keys.name_of(field.path[-1])], flags, {})
    return size.gpus if size and size.gpus <= _MOST_IN_A_ROW else None


def is_lightning(field: Field) -> bool:
    """To Lightning a lone number is a count, even in a string."""
    parents = {word for key in field.path[:-1] for word in keys.words(key)}
    return bool(parents & {"trainer", "lightning", "fabric"}) or any(
        k in field.siblings for k in _LIGHTNING_KEYS
    )


def role_in_app(field: Field, name: str, parents: list[str]) -> Role | None:
    """`name` and `parents` are the field's path in lower case, with underscores."""
    # ffmpeg and llama.cpp have these with one dash. With two they are another program's.
    if (naming := naming_of(field)) and (field.style == "short" or name not in ("gpu", "mg")):
        return _ROLES.get(naming, Role.INDEX) if width_of(field) else Role.UNSURE
    parent = parents[-1] if parents else ""
    if name == "mg" and field.style == "short":
        return Role.INDEX if ".gguf" in _sibling(field, "m") + _sibling(field, "model") else Role.UNSURE
    if name == "hwaccel_device" and _sibling(field, "hwaccel") not in ("", "cuda", "cuvid", "nvdec"):
        return Role.UNSURE  # other APIs number their devices in their own ways
    if name == keys.TILE_LIST:
        return Role.TILES
    if (parent, name) in (("instance_group", "gpus"), ("ffmpeg", "gpu")):  # Triton, Frigate
        return Role.INDEX
    if name == "gpu_ids" and "compute_environment" in field.siblings:  # Accelerate
        return Role.GRANTED
    if name == "device":
        return _device(field, parents)
    if name == "devices":
        return _devices(field, parents)
    if name in ("device_id", "device_index") and _runs_on_gpu(field, parents):
        return Role.INDEX
    if "device_map" in parents and not field.is_list:  # Transformers; a list there holds layers
        return (
            Role.INDEX
            if not _MODULES.isdisjoint([*parents[parents.index("device_map") :], name])
            else Role.UNSURE
        )
    if parent in ("gpu", "cuda") and name in ("id", "ids", "index", "device", "device_id", "device_index"):
        return Role.INDEX
    return None


def _sibling(field: Field, key: str) -> str:
    return field.siblings.get(key, "")[-80:].strip("\"' ").lower()


def _device(field: Field, parents: list[str]) -> Role | None:
    if parents[-2:-1] == ["detectors"] and "type" in field.siblings:  # Frigate
        return Role.INDEX if _sibling(field, "type") in ("tensorrt", "onnx") else Role.NOT_A_GPU
    if parents[-1:] in (["gpu"], ["cuda"]):
        return Role.INDEX
    has_model = "model" in field.siblings or "weights" in field.siblings
    if ("imgsz" in field.siblings and has_model) or (
        _sibling(field, "task") in _YOLO_TASKS and "mode" in field.siblings
    ):
        return Role.GRANTED  # Ultralytics
    return None


def _devices(field: Field, parents: list[str]) -> Role | None:
    if parents[-1:] == ["local_service_conf"]:  # Paddle Serving: types 1 and 2 are GPU and TensorRT
        return Role.INDEX if _sibling(field, "device_type") in ("", "-1", "1", "2") else Role.NOT_A_GPU
    if parents[-2:] == ["stage_args", "runtime"]:  # vLLM-Omni
        return Role.INDEX
    if _sibling(field, "accelerator") in ("cpu", "tpu", "hpu", "ipu"):  # Lightning
        return Role.NOT_A_GPU
    return None


def _runs_on_gpu(field: Field, parents: list[str]) -> bool:
    """ONNX Runtime's provider options, and `device: cuda` beside `device_index: 1`."""
    if any(parent.endswith("provider_options") for parent in parents):
        return True
    names = [_sibling(field, key) for key in ("provider", "execution_provider", "device", "device_type")]
    names += [name for name in (*parents, _sibling(field, "name")) if name.endswith("provider")]
    names.append(field.siblings.get("", "").strip("\"'").lower())  # ["CUDAExecutionProvider", {...}]
    return any(name.startswith(_GPU_WORDS) for name in names)
