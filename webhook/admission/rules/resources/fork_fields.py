"""The GPU fields of NVIDIA's old Kubernetes fork, which old tutorials still show."""

from collections.abc import Iterable, Iterator

from webhook.admission.rules.rule import Context, rule
from webhook.analysis.fit import old_fork
from webhook.analysis.fit.admission import misfit
from webhook.analysis.fleet.selectors import affinity_of
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Pod
from webhook.model.pod.unvalidated import mapping

_DEFINITIONS = "extendedResources"
_REQUESTS = "extendedResourceRequests"
_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_CAUSE = "belongs to an old NVIDIA fork of Kubernetes, and no cluster today accepts it"


@rule("fork-fields", "Denies the old NVIDIA fork's extendedResources, and gives today's form")
def fork_fields(pod: Pod, context: Context) -> Iterable[Finding]:
    for container in pod.containers:
        if _REQUESTS in container.raw:
            return _findings(pod, context)
    if _DEFINITIONS in pod.spec:
        return _findings(pod, context)
    annotations = mapping(pod.workload, "metadata", "annotations") if pod.workload else pod.annotations
    # With --validate=false the API server drops the fields, and only kubectl's copy of the file shows them.
    if _APPLIED in annotations and f'"{_REQUESTS}":' in str(annotations[_APPLIED]) and not pod.gpu_containers:
        cause = f"the API server dropped {_REQUESTS}, an old NVIDIA fork's field, so the Pod gets no GPU"
        return (
            Finding(Severity.WARN, None, ("spec",), cause, "run `gpu-warden check FILE` for today's form"),
        )
    return ()


def _findings(pod: Pod, context: Context) -> Iterator[Finding]:
    requesting = [container for container in pod.containers if _REQUESTS in container.raw]
    # The limits and the definitions that they come from change together, so one finding carries it all.
    suggestion = old_fork.edits_for(pod)
    for container in requesting:
        fix = f"replace it with resources: {old_fork.flow({'limits': old_fork.limits_of(container, pod)})}"
        yield Finding(
            Severity.DENY,
            container,
            (*container.path, _REQUESTS),
            f"{_REQUESTS} {_CAUSE}",
            fix,
            suggestion=suggestion if container is requesting[0] else (),
        )
    if _DEFINITIONS not in pod.spec:
        return
    expressions, unknown = old_fork.expressions_of(pod)
    fix = "remove it" if requesting else "remove it, and put its limits under a container's resources"
    advice = [f"No node label stands for {', '.join(unknown)}."] if unknown else []
    if expressions:
        affinity = affinity_of([{"matchExpressions": expressions}])
        fix += f", and choose the GPU with affinity: {old_fork.flow(affinity)}"
        advice.append("GPU feature discovery sets those labels.")
    if context.facts.fleet and (
        found := misfit(old_fork.translated(pod, context.policy), context.facts.fleet)
    ):
        advice.append(f"Even then, {found.cause}; {found.fix}.")
    yield Finding(
        Severity.DENY, None, ("spec", _DEFINITIONS), f"{_DEFINITIONS} {_CAUSE}", fix, advice=" ".join(advice)
    )
