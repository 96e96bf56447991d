"""Who hears of a route to the node's GPUs, and what GPU tooling is told in place of giving it up."""

import re
from collections.abc import Iterator
from functools import wraps

from webhook.admission.rules.apps.gpu_wanted import expecting, gpu_wanted, how_to_exempt, tends_its_gpus
from webhook.admission.rules.env import literal
from webhook.admission.rules.isolation.privilege_uses import (
    GPU_WORD,
    has_gpu_image,
    host_paths,
    image_of,
    is_device_plugin,
)
from webhook.admission.rules.rule import Check, Context
from webhook.analysis.commands import jobs
from webhook.analysis.commands.gpu_use import names_other_vendor
from webhook.analysis.fit.whole_node import holds_whole_node
from webhook.model.gpu import bypasses, names
from webhook.model.pod.file_paths import cleaned
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, Pod, once
from webhook.model.policy.patterns import image_matches, repository_of
from webhook.model.policy.presets import GPU_TOOLING

_TOOL_WORD = (
    r"device-?plugin|gpu-plugin|(?:gpu|nvidia|rocm)[-/]driver|installer|exporter|dcgm|container-toolkit"
    r"|feature-discovery"
)
_ANNOTATIONS = (
    bypasses.DEVICE_ANNOTATIONS | bypasses.ALLOCATION_ANNOTATIONS | bypasses.NameSet(bypasses.KAI_AMOUNTS)
)
_VARIABLES = bypasses.RUNTIME_VARIABLES | bypasses.NameSet(tuple(bypasses.DEVICE_VARIABLES))


def _is_gpu_tool(container: Container) -> bool:
    image = image_of(container)
    # Without the tag: an app's image may be tagged with the driver that it needs.
    named = f"{container.name[:63]} {repository_of(image)}".lower()
    is_own = re.search(GPU_WORD, named) and re.search(_TOOL_WORD, named)
    return bool(is_own) or any(image_matches(image, each) for each in GPU_TOOLING)


@once
def _is_tooling(pod: Pod) -> bool:
    """A device plugin, a driver installer or a GPU exporter, whoever built it."""
    is_tool = any(_is_gpu_tool(each) or tends_its_gpus(pod, each) for each in pod.containers)
    return is_device_plugin(pod) or (is_tool and not pod.gpu_containers)


def _shows_a_use(pod: Pod, container: Container) -> bool:
    is_served = container.has_unread_claim or container.lender
    # A launcher has its workers' image, and opens no GPU.
    by_image = has_gpu_image(container) and not jobs.only_directs(pod, container)
    if is_served or by_image or _is_gpu_tool(container):
        return True
    return any(
        literal(entry) not in ("", "none", bypasses.VOID)
        for name, entry in zip(container.env_names, container.env, strict=True)
        if name in _VARIABLES or (name.endswith("_VISIBLE_DEVICES") and names_other_vendor(name))
    )


def _is_gpu_path(path: str) -> bool:
    """Not a folder above one: storage drivers mount /dev, and backups mount /."""
    return "nvidia" in path or (path != "/dev" and bypasses.exposed_by(path) == bypasses.GPU_DEVICES)


@once
def _concerns_gpus(pod: Pod, context: Context) -> bool:
    paths = host_paths(pod).values()
    resources = (name for _, name, *_ in pod.extended_resources)
    return (
        bool(pod.gpu_containers or _ANNOTATIONS.among(pod.annotations))
        or any(not names.lookup(name) and names.says_gpu(name) for name in resources)
        or any(_is_gpu_path(cleaned(path)) for path in paths)
        or (_is_tooling(pod) and any(cleaned(path).endswith("/cdi") for path in paths))
        or any(_shows_a_use(pod, each) for each in pod.containers)
        or bool(expecting(pod, context))
    )


@once
def has_node_to_itself(pod: Pod, context: Context) -> bool:
    """Then no route from any of its containers leads to another Pod's GPU."""
    fleet = context.facts.fleet
    return any(holds_whole_node(pod, each, fleet, context.policy) for each in pod.gpu_containers)


def _is_quiet(pod: Pod, finding: Finding, context: Context) -> bool:
    if context.strict or finding.severity != Severity.WARN:
        return False
    fleet = context.facts.fleet
    if fleet and fleet.has_hami and pod.gpu_containers:  # its webhook has objections of its own
        return False
    return not _concerns_gpus(pod, context) or has_node_to_itself(pod, context)


@once
def _first_to_advise(pod: Pod, context: Context) -> dict[str, object]:
    """By exemption, the warning that gives it. One exemption lifts them all, so the others only repeat it."""
    return {each.fix: gpu_wanted for each in gpu_wanted(pod, context)}


def general_purpose(check: Check[Pod]) -> Check[Pod]:
    """For a rule on something that Pods also use for reasons other than GPUs."""

    @wraps(check)
    def addressed(pod: Pod, context: Context) -> Iterator[Finding]:
        for finding in check(pod, context):
            finding.quiet = _is_quiet(pod, finding, context)
            if finding.severity != Severity.FIX and _is_tooling(pod):
                exemption, own = how_to_exempt(pod, finding.container), (check, finding.path)
                finding.fix = f"a node's device tooling needs that, so {exemption}"
                is_repeat = _first_to_advise(pod, context).setdefault(exemption, own) != own
                finding.quiet |= is_repeat and not context.strict and finding.path[-1] != "privileged"
            yield finding

    return addressed
