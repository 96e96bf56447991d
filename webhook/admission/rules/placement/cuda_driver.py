"""Images and arguments that need a newer driver or card than any suitable node has."""

import re
from collections.abc import Iterator, Sequence

from webhook.admission.rules.rule import Context, rule
from webhook.analysis.commands.command_lines import startup_of
from webhook.analysis.fit import gates
from webhook.analysis.fit.phrases import listing
from webhook.analysis.fit.sharing import possible_devices
from webhook.analysis.fleet.hardware import Devices
from webhook.model.gpu.memo import memoised
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, Pod

_LONGEST_TAG = 128
_CUDA_IMAGE = re.compile(r"(?:^|/)nvidia/cuda(?:gl)?$")
_VERSION_TAG = re.compile(r"(1\d)\.\d")
# cuda12.1, cuda-12, cuda121 and cu128
_CUDA_IN_TAG = re.compile(r"(?<![a-z])(?:cuda[-_]?(1\d)\d?|cu(1\d)\d?)(?![\da-z])")
# Forward compatibility runs the next major version on an older driver, on every brand but these.
_CONSUMER_CARD = re.compile(r"geforce|titan", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*")
_DTYPE = re.compile(r"""(?<![\w-])--(?:torch[-_])?dtype(?:=|[\s\\]++)["']?([\w$.]+)""")
_AMPERE = (8, 0)


@memoised
def _image_cuda(image: str) -> int | None:
    repository, _, tag = image.partition("@")[0].lower().rpartition(":")
    if not repository or "/" in tag or len(tag) > _LONGEST_TAG:
        return None
    if _CUDA_IMAGE.search(repository) and (found := _VERSION_TAG.match(tag)):
        return int(found[1])
    majors = {int("".join(each)) for each in _CUDA_IN_TAG.findall(tag)}
    return majors.pop() if len(majors) == 1 else None


def _asks_for_bfloat16(container: Container) -> bool:
    """False if a script could also choose another type."""
    startup = startup_of(container)
    if "bf" not in startup.text:
        return False
    words = "\n".join(word for _, word in startup.words())
    chosen = _DTYPE.findall(_COMMENT.sub("", words))
    return bool(chosen) and {each.removeprefix("torch.") for each in chosen} <= {"bfloat16", "bf16"}


def _cannot_run(cuda: int, devices: Devices) -> bool:
    forward = 0 if _CONSUMER_CARD.search(devices.product) else 1
    return devices.cuda is not None and cuda > devices.cuda + forward


def _findings(
    container: Container, cuda: int | None, bfloat16: bool, devices: Sequence[Devices]
) -> Iterator[Finding]:
    if cuda and all(_cannot_run(cuda, each) for each in devices):
        newest = max(each.cuda or 0 for each in devices)
        supported = f"the nodes that suit it support up to CUDA {newest}"
        cause = f"CUDA will not start: its image is built for CUDA {cuda}, and {supported}"
        fix = f"use an image for CUDA {newest}, or upgrade the driver"
        yield Finding(Severity.WARN, container, (*container.path, "image"), cause, fix)
    if bfloat16 and all(each.compute and each.compute < _AMPERE for each in devices):
        found = listing(sorted({"{}.{}".format(*each.compute) for each in devices if each.compute}))
        cause = f"bfloat16 needs compute capability 8.0, and the GPUs that suit it have {found}"
        yield Finding(Severity.WARN, container, container.path, cause, "write float16, or use a newer GPU")


@rule(
    "cuda-driver",
    "Warns of a CUDA version or bfloat16 that no suitable node supports",
    gpu_only=True,
    advisory=True,
)
def cuda_driver(pod: Pod, context: Context) -> Iterator[Finding]:
    fleet = context.facts.fleet
    if fleet is None or fleet.may_gain_unknown_nodes:
        return
    for container in pod.gpu_containers:
        cuda, bfloat16 = _image_cuda(container.raw.get("image") or ""), _asks_for_bfloat16(container)
        resources = container.grant.resources if container.grant and (cuda or bfloat16) else ()
        devices = [each for resource in resources for each in possible_devices(pod, resource, fleet)]
        if devices and not gates.hides_fit(pod):
            yield from _findings(container, cuda, bfloat16, devices)
