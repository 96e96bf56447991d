"""HAMi's resources, and the variables that would lift its limits."""

from collections.abc import Iterator

from webhook.admission.rules.env import removal
from webhook.admission.rules.isolation.grants import is_kai_reference
from webhook.admission.rules.rule import Context, rule
from webhook.model.gpu import bypasses, names
from webhook.model.gpu.grant import GrantSource
from webhook.model.gpu.quantity import milli, whole
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, Pod

# No card has a million MiB, and any amount written with M, Mi, G or Gi reaches it.
_TOO_MANY_MIB = 1_000_000
_KAI_LIMIT = "CUDA_DEVICE_MEMORY_LIMIT"
_RANGES = {
    names.HAMI_MEMORY_PERCENTAGE: (100, "a percentage of the card's memory, from 0 to 100"),
    names.HAMI_CORES: (100, "a percentage of the card's compute, from 0 to 100"),
    names.HAMI_PRIORITY: (1, "0 (high) or 1 (low)"),
}


def is_limited_by_hami(pod: Pod, container: Container) -> bool:
    """Volcano's vGPUs and KAI's fractions count too: they can use HAMi's library."""
    grant = container.grant
    return grant is not None and (
        grant.source is GrantSource.ANNOTATION
        or pod.spec.get("schedulerName") == "hami-scheduler"
        or any(
            name.startswith((names.HAMI_MEMORY, names.HAMI_CORES, "volcano.sh/vgpu"))
            for name in grant.resources
        )
    )


def guarded_variables(pod: Pod, container: Container) -> bypasses.NameSet:
    """The variables that would override what a GPU container was granted."""
    guarded = bypasses.NameSet(tuple(bypasses.DEVICE_VARIABLES)) | bypasses.RUNTIME_VARIABLES
    return guarded | bypasses.LIMIT_VARIABLES if is_limited_by_hami(pod, container) else guarded


@rule("hami-memory", "nvidia.com/gpumem is a plain number of MiB")
def hami_memory(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, name, amount, path in pod.extended_resources:
        if name == names.HAMI_MEMORY and (number := whole(amount) or 0) >= _TOO_MANY_MIB:
            binary = str(amount).endswith("i") or number % 10**6
            mebibytes = -(-number // (2**20 if binary else 10**6))
            yield Finding(
                Severity.DENY,
                container,
                path,
                f"{name} counts MiB and takes no unit, so {amount} means {number:,} MiB",
                f'write "{name}: {mebibytes}"',
                suggestion=[
                    Edit(Action.SET, (*container.path, "resources", side, name), mebibytes)
                    for side in ("limits", "requests")
                    if whole((container.resources.get(side) or {}).get(name)) == number
                ],
            )


@rule("hami-range", "HAMi's percentages go from 0 to 100, and its priority is 0 or 1")
def hami_range(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, name, amount, path in pod.extended_resources:
        if name in _RANGES and (whole(amount) or 0) > _RANGES[name][0]:
            highest, meaning = _RANGES[name]
            cause = f"{name} is {whole(amount)}, but must be {meaning}"
            yield Finding(Severity.DENY, container, path, cause, f'write "{name}: {highest}" or less')


@rule("hami-memory-twice", "GPU memory given both in MiB and as a percentage draws a warning", gpu_only=True)
def hami_memory_twice(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.gpu_containers:
        limits = container.limits
        if milli(limits.get(names.HAMI_MEMORY_PERCENTAGE)) and milli(limits.get(names.HAMI_MEMORY)):
            yield Finding(
                Severity.WARN,
                container,
                (*container.path, "resources", "limits", names.HAMI_MEMORY_PERCENTAGE),
                f"HAMi ignores {names.HAMI_MEMORY_PERCENTAGE} when {names.HAMI_MEMORY} is set",
                "delete one of the two",
            )


@rule("hami-variables", "Variables that lift HAMi's limits are removed", gpu_only=True, guard=True)
def hami_variables(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.gpu_containers:
        variables = bypasses.LIMIT_VARIABLES.among(container.env_names)
        if not variables or not is_limited_by_hami(pod, container):
            continue
        shares = [name for name, kind in names.KNOWN.items() if kind.counted_by and name in container.limits]
        for name in variables:
            positions = container.positions(name)
            if name == _KAI_LIMIT:
                positions = [at for at in positions if not is_kai_reference(container, container.env[at])]
            if positions:
                finding = removal(container, name, f"{name} overrides its share of the GPU", positions)
                finding.advice = f"For a larger share, raise {' or '.join(shares)}." if shares else ""
                yield finding
