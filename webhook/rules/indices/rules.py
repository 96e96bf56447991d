"""The two rules."""

from collections.abc import Iterable, Iterator

from webhook.overlay.listing import listing
from webhook.overlay.names import CONFIG_FILES
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Pod
from webhook.rules import config_maps
from webhook.rules.indices.survey import findings
from webhook.rules.rule import Context, rule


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
