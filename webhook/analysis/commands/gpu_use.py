"""Signs that a container expects a GPU."""

import re
from collections.abc import Sequence

from webhook.analysis.commands import catalog
from webhook.analysis.commands.command_lines import startup_of
from webhook.analysis.commands.jobs import starts_work_elsewhere
from webhook.analysis.commands.programs import Program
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
_OTHER_SETTING = re.compile(r"(?<!\w)(?:VLLM_CPU|VLLM_NEURON|NEURON|TPU|HABANA|ASCEND)_\w*+=")
# With these a server only prints, or only routes requests.
_NO_ENGINE = re.compile(r"--(?:help|version)\b|^disaggregated\b|-size-local[ =]0\b")
_TGI_SWITCHES = ("DISABLE_CUSTOM_KERNELS", "CUDA_GRAPHS")
_TGI_ON_A_CPU = re.compile(r"(?i)--disable-custom-kernels|custom_kernels=true|cuda[-_]graphs[ =]0(?!\S)")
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
_OTHER_VENDOR = re.compile(r"rocm|amdgpu|(?<![a-z])(intel|xpu)(?![a-z])|HIP_|ROCR_")


def names_other_vendor(written: str) -> bool:
    """For an image, an argument or a variable. NVIDIA's `void` takes nothing from such a container."""
    return _OTHER_VENDOR.search(written) is not None


def gpu_sign(container: Container, calls: Sequence[Program] | None = None) -> str | None:
    """A phrase such as "passes --device cuda". It quotes only words that the patterns here allow.

    `calls` is what it runs, where that is not just what its own fields say.
    """
    image, startup = container.raw.get("image") or "", startup_of(container)
    settings = [f"{entry.get('name')}={entry.get('value')}" for entry in container.env]
    if calls is None and not (
        catalog.of_image(image) or _WORDS.search(" ".join([startup.text, *settings]).lower())
    ):
        return None
    calls = [call for call in (startup.calls if calls is None else calls) if not starts_work_elsewhere(call)]
    # A script that tests for a GPU, or shrugs off an error, can do without.
    is_probing = re.search(r"\|\||\bif\b", startup.text) is not None
    is_other_build, is_cuda_image = _is_built_for_other_hardware(container), "cuda" in image
    for call in calls:
        if call.app and call.app.is_server:
            if not is_other_build and _starts_gpu_engine(call):
                return f"runs {call.app.name}, which needs a GPU"
        elif call.app is catalog.NVIDIA_SMI:
            if not is_probing:
                return "runs nvidia-smi"
        elif call.app is catalog.RAY and call.size:
            return f"starts Ray with {call.size.settings[0]}"
        elif argument := _gpu_argument(call, is_cuda_image=is_cuda_image):
            return None if names_other_vendor(argument) else f"passes {argument}"
    for call in calls[:8]:
        for name, value in call.variables.items():
            if _VARIABLE.fullmatch(setting := f"{name}={value[:40]}"):
                return None if names_other_vendor(name) else f"sets {setting}"
    return None


def _is_built_for_other_hardware(container: Container) -> bool:
    """The same servers are built for CPUs and for other accelerators."""
    names = [container.raw.get("image") or "", *(name for name in container.limits if "/" in name)]
    settings = " ".join([startup_of(container).text, *(f"{name}=" for name in container.env_names)])
    return bool(_OTHER_HARDWARE.search(" ".join(names).lower()) or _OTHER_SETTING.search(settings))


def _starts_gpu_engine(server: Program) -> bool:
    text = " ".join(server.arguments)
    flag = re.search(r"--device[ =](\w+)", text)
    device = f"{flag[1] if flag else ''} {server.variables.get('VLLM_TARGET_DEVICE', '')[:40]}"
    return not (_OTHER_HARDWARE.search(device.lower()) or _NO_ENGINE.search(text) or _is_tgi_on_a_cpu(server))


def _is_tgi_on_a_cpu(server: Program) -> bool:
    """Its CUDA image runs on a CPU too, for which its kernels or CUDA graphs are turned off."""
    if server.app is not catalog.TGI:
        return False
    settings = [f"{name}={server.variables[name]}" for name in _TGI_SWITCHES if name in server.variables]
    return _TGI_ON_A_CPU.search(" ".join([*server.arguments, *settings])) is not None


def _gpu_argument(call: Program, *, is_cuda_image: bool) -> str | None:
    text = " ".join(call.arguments)
    found = _ARGUMENT.search(text) or VIDEO_CODECS.search(text) or (is_cuda_image and _LAYERS.search(text))
    return found[0] if found else None
