"""Keys that are an index only to one app, known by its program or by the keys around them."""

from webhook.indices.sites import Field, Role

_BY_PROGRAM = {
    ("trtexec", "device"): Role.INDEX,
    ("nvidia-smi", "i"): Role.GRANTED,
    ("nvidia-smi", "id"): Role.GRANTED,
    # These set CUDA_VISIBLE_DEVICES themselves, over what was there.
    ("yolo", "device"): Role.GRANTED,
    ("accelerate", "gpu_ids"): Role.GRANTED,
    ("deepspeed", "include"): Role.GRANTED,
    ("gstreamer", "device"): Role.NOT_A_GPU,
    ("gstreamer", "device_id"): Role.NOT_A_GPU,
    ("gstreamer", "device_index"): Role.NOT_A_GPU,
}
_MODULES = frozenset({"", "model", "transformer", "encoder", "decoder", "lm_head"})
_YOLO_TASKS = ("detect", "segment", "classify", "pose", "obb")
_GPU_WORDS = ("cuda", "gpu", "tensorrt", "rocm")


def role_in_app(field: Field, name: str, parents: list[str]) -> Role | None:
    """`name` and `parents` are the field's path in lower case, with underscores."""
    if role := _BY_PROGRAM.get((field.app, name)):
        return role
    parent = parents[-1] if parents else ""
    if field.style == "short" and (
        name == "mg" or (field.app, name) == ("ffmpeg", "gpu")
    ):  # llama.cpp, NVENC
        return Role.INDEX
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
    return field.siblings.get(key, "")[:80].strip("\"' ").lower()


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
        return Role.INDEX if _sibling(field, "device_type") in ("", "1", "2") else Role.NOT_A_GPU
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
