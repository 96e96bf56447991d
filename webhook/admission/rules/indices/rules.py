"""The two rules."""

from collections.abc import Iterator

from webhook.admission.init_step.containers import obstacle
from webhook.admission.init_step.listing import listing
from webhook.admission.init_step.mounts import gpu_apps
from webhook.admission.init_step.names import CONFIG_FILES, INDEX_KEYS
from webhook.admission.init_step.plan import pull_secrets
from webhook.admission.rules import config_maps
from webhook.admission.rules.indices.repair import Repair, mapped_for_fewer
from webhook.admission.rules.indices.sources import Places
from webhook.admission.rules.rule import Context, rule
from webhook.analysis.indices.sites import Role, Site
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, Pod


@rule("config-files", f"The annotation {CONFIG_FILES} names files that can be patched", gpu_only=True)
def config_files(pod: Pod, context: Context) -> Iterator[Finding]:
    if CONFIG_FILES not in pod.annotations:
        return
    found = listing(pod, context.policy)
    path = ("metadata", "annotations", CONFIG_FILES)
    if reason := obstacle(pod):
        cause = f"the files in {CONFIG_FILES} were left as they are: {reason}"
        yield Finding(Severity.WARN, None, path, cause, "count their GPUs from 0, and remove the annotation")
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
def gpu_indices(pod: Pod, context: Context) -> Iterator[Finding]:
    policy = context.policy
    declared = policy.index_keys
    if written := pod.annotations.get(INDEX_KEYS):
        declared += tuple(
            key.lstrip("-") for key in written.replace(",", " ").split()[:64] if key.strip("-.")
        )
    listed = listing(pod, policy).paths
    searches = context.searches.declaring(declared)
    has_step = False
    for container in gpu_apps(pod):
        sources = Places(pod, container, context, searches, listed.get(container.name, []))
        yield from sources.findings
        if not (sources.found or sources.listed):
            continue
        gpus = _gpu_count(container, context) or 0
        yield from mapped_for_fewer(pod, container, gpus)
        if sources.listed or not all(_fits(site, gpus) for source in sources.found for site in source.sites):
            for finding in Repair(pod, container, context, sources, gpus).findings():
                if finding.severity == Severity.FIX and finding.path == ("spec",) and not has_step:
                    finding.edits, has_step = [*finding.edits, *pull_secrets(pod, policy)], True
                yield finding


def _fits(site: Site, gpus: int) -> bool:
    """True only where no map is needed to tell, which is the usual case."""
    limit = (gpus or 1) if site.role == Role.VISIBLE else 1
    return site.role == Role.COUNT or (site.role != Role.UUID and max(site.numbers, default=0) < limit)


def _gpu_count(container: Container, context: Context) -> int | None:
    grant, fleet = container.grant, context.facts.fleet
    if grant is None or grant.count in (None, 1) or fleet is None:
        return grant.count if grant else None
    return None if any(map(fleet.may_be_time_sliced, grant.resources)) else grant.count
