"""The two rules."""

from collections.abc import Iterable, Iterator

from webhook.admission.init_step.listing import listing
from webhook.admission.init_step.names import CONFIG_FILES
from webhook.admission.rules import config_maps
from webhook.admission.rules.indices.candidates import findings
from webhook.admission.rules.rule import Context, rule
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Pod


@rule("config-files", f"The annotation {CONFIG_FILES} names files that can be patched", gpu_only=True)
def config_files(pod: Pod, context: Context) -> Iterator[Finding]:
    if CONFIG_FILES not in pod.annotations:
        return
    found = listing(pod, context.policy)
    path = ("metadata", "annotations", CONFIG_FILES)
    for cause, fix in found.faults:
        yield Finding(Severity.DENY, None, path, cause, fix)
    for name in dict.fromkeys(found.idle):
        cause = f'{CONFIG_FILES} lists a file for "{name}", which has no GPU, so it is not patched'
        yield Finding(Severity.WARN, None, path, cause, "name the container that asks for the GPU")


@rule(
    "gpu-indices",
    "GPU indices in env, args and config files are made to count from 0",
    gpu_only=True,
    needs=config_maps.needs,
)
def gpu_indices(pod: Pod, context: Context) -> Iterable[Finding]:
    return findings(pod, context)
