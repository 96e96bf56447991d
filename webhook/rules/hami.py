"""HAMi's resources, and the variables that would lift its limits."""

from collections.abc import Iterator

from webhook.gpu import names
from webhook.gpu.quantity import milli, whole
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Container, Pod
from webhook.rules.env import removals
from webhook.rules.resources import asked
from webhook.rules.rule import Context, rule

# No card has a million MiB, and any amount written with M, Mi, G or Gi reaches it.
_TOO_MANY_MIB = 1_000_000
_RANGES = {
    names.HAMI_MEMORY_PERCENTAGE: (100, "a percentage of the card's memory, from 0 to 100"),
    names.HAMI_CORES: (100, "a percentage of the card's compute, from 0 to 100"),
    names.HAMI_PRIORITY: (1, "0 (high) or 1 (low)"),
}
# HAMi's own webhook sets CUDA_TASK_PRIORITY and GPU_CORE_UTILIZATION_POLICY, so those two stay.
LIMIT_VARIABLES = (
    "CUDA_DISABLE_CONTROL",
    "CUDA_DEVICE_MEMORY_LIMIT",
    "CUDA_DEVICE_SM_LIMIT",
    "CUDA_DEVICE_MEMORY_SHARED_CACHE",
    "CUDA_OVERSUBSCRIBE",
    "ACTIVE_OOM_KILLER",
)
PER_DEVICE_LIMITS = ("CUDA_DEVICE_MEMORY_LIMIT_", "CUDA_DEVICE_SM_LIMIT_")


def _lifts_a_limit(variable: str) -> bool:
    return variable in LIMIT_VARIABLES or variable.startswith(PER_DEVICE_LIMITS)


def is_limited_by_hami(pod: Pod, container: Container) -> bool:
    """Volcano's vGPUs count too: they use HAMi's library."""
    grant = container.grant
    return grant is not None and (
        pod.spec.get("schedulerName") == "hami-scheduler"
        or any(
            name.startswith((names.HAMI_MEMORY, names.HAMI_CORES, "volcano.sh/vgpu"))
            for name in grant.resources
        )
    )


def _is_memory_with_a_unit(name: str, amount: object) -> bool:
    return name == names.HAMI_MEMORY and (whole(amount) or 0) >= _TOO_MANY_MIB


def _is_out_of_range(name: str, amount: object) -> bool:
    return name in _RANGES and (whole(amount) or 0) > _RANGES[name][0]


@rule("hami-memory", "nvidia.com/gpumem is a plain number of MiB")
def hami_memory(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, name, amount, path in asked(pod):
        if _is_memory_with_a_unit(name, amount):
            number = whole(amount) or 0
            binary = str(amount).endswith("i") or number % 10**6
            mebibytes = -(-number // (2**20 if binary else 10**6))
            yield Finding(
                Severity.DENY,
                container,
                path,
                f"{name} counts MiB and takes no unit, so {amount} means {number:,} MiB",
                f'write "{name}: {mebibytes}"',
            )


@rule("hami-range", "HAMi's percentages go from 0 to 100, and its priority is 0 or 1")
def hami_range(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, name, amount, path in asked(pod):
        if _is_out_of_range(name, amount):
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
        for name in dict.fromkeys(container.env_names):
            if _lifts_a_limit(name) and is_limited_by_hami(pod, container):
                yield Finding(
                    Severity.FIX,
                    container,
                    (*container.path, "env"),
                    f"{name} overrides the share of the GPU that HAMi gave it",
                    "remove it from env",
                    removals(container, name),
                    advice=f"For a larger share, raise {names.HAMI_MEMORY} or {names.HAMI_CORES}.",
                )
