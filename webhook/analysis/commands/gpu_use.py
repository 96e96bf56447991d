"""Signs that a container expects a GPU."""

import re

from webhook.analysis.commands import catalog
from webhook.analysis.commands.sizes import size_of
from webhook.analysis.commands.startup import Call, command_line, startup_of
from webhook.model.pod.model import Container

VIDEO_CODECS = re.compile(
    r"(?<![\w/.-])(?:\w{2,10}_(?:nvenc|cuvid)|-hwaccel (?:cuda|nvdec|cuvid)|nvv4l2(?:decoder|h26[45]enc)"
    r"|nv(?:cuda)?(?:h26[45]|av1|vp9)(?:enc|dec)|deepstream-app)(?![\w.-])"
)
# No sign is without one of these.
_SERVERS = [program for program, app in catalog.PROGRAM_NAMES.items() if app.is_server]
_WORDS = re.compile(
    "|".join(["gpu|cuda|cuvid|nccl|nv(?:enc|dec|idia|v4l|h26|av1|vp9)|_visible_|-ngl", *_SERVERS])
)
_OTHER_HARDWARE = re.compile(
    r"(?<![a-z])(?:cpu|tpu|hpu|npu|neuronx?|gaudi|habana|ascend|openvino|sim)(?![a-z])"
)
_OTHER_SETTINGS = ("VLLM_CPU_", "VLLM_NEURON_", "NEURON_", "TPU_", "HABANA_", "ASCEND_")
# With these a server only prints, or only routes requests.
_NO_ENGINE = re.compile(r"--(?:help|version)\b|^disaggregated\b|-size-local[ =]0\b")
_ARGUMENT = re.compile(
    r"""(?<![^ ])(?:[\w.-]{0,40}(?:device|accelerator)[ =](?:cuda(?::[0-9])?|gpu)
    | --?(?:gpu[-_]ids?|main[-_]gpu)[ =][0-9][0-9,]{0,30} | --(?:use[-_])?cuda(?![ ](?:[Ff]alse|0))
    | --use[-_]gpu(?![ ](?:[Ff]alse|0)) | --(?:dist(?:ributed)?[-_])?backend[ =]nccl)(?![^ ])""",
    re.VERBOSE,
)
_LAYERS = re.compile(r"(?<![^ ])(?:-ngl|--(?:n[-_])?gpu[-_]layers)[ =][1-9][0-9]{0,4}")
_VARIABLE = re.compile(
    r"(?:(?:CUDA|HIP|ROCR)_VISIBLE_DEVICES|(?:\w{1,40}_)?GPU_IDS?)=[0-9][0-9,]{0,30}"
    r"|(?:\w{1,40}_)?DEVICE=cuda(?::[0-9])?|USE_(?:GPU|CUDA)=(?:1|[Tt]rue)"
)


def gpu_sign(container: Container) -> str | None:
    """A phrase such as "passes --device cuda". It quotes only words that the patterns here allow."""
    image = container.raw.get("image") or ""
    settings = [f"{entry.get('name')}={entry.get('value')}" for entry in container.env]
    text = " ".join([*command_line(container), *settings])
    if not (catalog.of_image(image) or _WORDS.search(text.lower())):
        return None
    startup = startup_of(container)
    # A script that tests for a GPU, or shrugs off an error, can do without.
    is_probing = re.search(r"\|\||\bif\b", startup.text) is not None
    for call in startup.calls:
        if sign := _in_call(call, container, is_probing=is_probing):
            return sign
    for variables in [call.variables for call in startup.calls[:8]]:
        for name, value in variables.items():
            if _VARIABLE.fullmatch(setting := f"{name}={value[:40]}"):
                return f"sets {setting}"
    return None


def _is_for_other_hardware(call: Call, container: Container) -> bool:
    """The same servers are built for CPUs and for other accelerators."""
    device = re.search(r"--device[ =](\w+)", " ".join(call.arguments))
    names = [container.raw.get("image") or "", device[1] if device else ""]
    names += [
        call.variables.get("VLLM_TARGET_DEVICE", ""),
        *(name for name in container.limits if "/" in name),
    ]
    is_named = _OTHER_HARDWARE.search(" ".join(names).lower()) is not None
    return is_named or any(name.startswith(_OTHER_SETTINGS) for name in call.variables)


def _in_call(call: Call, container: Container, *, is_probing: bool) -> str | None:
    image, text = container.raw.get("image") or "", " ".join(call.arguments)
    if call.app and call.app.is_server:
        if _is_for_other_hardware(call, container) or _NO_ENGINE.search(text):
            return None
        return f"runs {call.app.name}, which needs a GPU"
    if call.app is catalog.NVIDIA_SMI:
        return None if is_probing else "runs nvidia-smi"
    if call.app is catalog.RAY and (size := size_of(call.app, call.arguments, call.variables)):
        return f"starts Ray with {size.settings[0]}"
    found = _ARGUMENT.search(text) or VIDEO_CODECS.search(text) or ("cuda" in image and _LAYERS.search(text))
    return f"passes {found[0]}" if found else None
