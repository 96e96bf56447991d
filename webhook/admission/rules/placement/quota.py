"""Workloads that exceed their namespace's GPU quota, and quotas that limit nothing."""

from collections.abc import Iterator, Mapping

from webhook.admission.rules.placement.rollout import advice_on_filling
from webhook.admission.rules.rule import Context, WholeObject, object_rule
from webhook.analysis.fit import admission, gates
from webhook.analysis.fit.job_size import Gang, JobRole, fewest_needed, gangs
from webhook.analysis.fit.phrases import listing, quantity
from webhook.analysis.fit.quota import QuotaLimit, charges
from webhook.analysis.fleet.quotas import REQUESTS
from webhook.model.gpu import names
from webhook.model.gpu.vendors import Unit
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import named
from webhook.model.pod.model import controller_of
from webhook.model.pod.unvalidated import mapping, text


def _counted_key(key: str, context: Context) -> str | None:
    """The key under which Kubernetes would count the GPU resource that this one names."""
    name = key.removeprefix("limits.").removeprefix(REQUESTS)
    kind = context.policy.resource(name)
    if kind is None:
        fleet = context.facts.fleet
        meant = None if fleet and fleet.offers(name) else names.near_miss(name)
        return meant and REQUESTS + meant
    # HAMi's scheduler itself enforces `limits.` on memory and cores.
    return None if kind.unit is Unit.SHARE and key.startswith("limits.") else REQUESTS + name


def _idle_keys(whole: WholeObject, context: Context) -> Iterator[Finding]:
    hard = mapping(whole.raw, "spec", "hard")
    written = set(hard)
    for key in hard:
        counted = _counted_key(text(key), context)
        if counted and counted not in written:
            written.add(counted)
            yield Finding(
                Severity.WARN,
                None,
                ("spec", "hard", key),
                f"the key {key} limits nothing",
                f"write {counted}",
            )


def _raising(exceeded: Mapping[QuotaLimit, int]) -> str:
    changes = (
        f"{REQUESTS}{each.resource} to {quantity(each.resource, needed)} in ResourceQuota {each.quota}"
        for each, needed in exceeded.items()
    )
    return f"ask your administrator to raise {listing(changes)}"


def _allows(limit: QuotaLimit) -> str:
    return f"ResourceQuota {limit.quota} allows {quantity(limit.resource, limit.hard)}"


def _of_one_role(role: JobRole, exceeded: Mapping[QuotaLimit, int]) -> tuple[str, str, int]:
    """The cause, the fix, and how many Pods the quota allows."""
    each = {limit: needed // role.count for limit, needed in exceeded.items()}
    tightest = min(each, key=lambda limit: limit.hard // each[limit])
    allowed = tightest.hard // each[tightest]
    size = quantity(tightest.resource, each[tightest])
    why = f"asks for {tightest.resource}: {size}, and {_allows(tightest)}"
    if not allowed:
        return f"no Pod will be created: it {why}", _raising(exceeded), 0
    what = "replicas will exist" if role.field == "replicas" else "Pods will exist at a time"
    lower = f"set {role.field}: {allowed}, or " if role.field else ""
    return f"only {allowed} of {role.count} {what}: each {why}", lower + _raising(exceeded), allowed


def _over_quota(gang: Gang, whole: WholeObject, context: Context) -> Iterator[Finding]:
    quotas = context.facts.quotas[whole.namespace]
    roles = [role for role in gang.roles if role.count and role.pod.gpu_containers]
    sizes: dict[QuotaLimit, list[tuple[int, int]]] = {}
    for role in roles:
        for limit, amount in charges(role.pod, quotas, context.policy):
            sizes.setdefault(limit, []).append((role.count, amount))
    needed = {limit: fewest_needed(each, gang.spare) for limit, each in sizes.items()}
    exceeded = {limit: total for limit, total in needed.items() if total > limit.hard}
    if not exceeded:
        return
    advice = ""
    if len(roles) == 1 and not gang.spare:
        cause, fix, allowed = _of_one_role(roles[0], exceeded)
        advice = advice_on_filling(whole, allowed) if roles[0].field else ""
    else:
        first, total = next(iter(exceeded.items()))
        asked = f"{first.resource}: {quantity(first.resource, total)}"
        cause, fix = (
            f"some Pods will never exist: they need {asked} at once, and {_allows(first)}",
            _raising(exceeded),
        )
    yield Finding(Severity.WARN, None, ("spec",), cause, fix, advice=advice)


@object_rule(
    "gpu-quota",
    "Warns of a workload that exceeds its GPU quota, or a quota key that limits nothing",
    advisory=True,
)
def gpu_quota(whole: WholeObject, context: Context) -> Iterator[Finding]:
    if (whole.group, whole.kind) == ("", "ResourceQuota"):
        yield from _idle_keys(whole, context)
    if whole.namespace not in context.facts.quotas or any(map(gates.is_held, whole.pods)):
        return
    metadata, fleet = mapping(whole.raw, "metadata"), context.facts.fleet
    # A stored Pod has passed the quota, and a controller's Pod was counted with its workload.
    if whole.kind == "Pod" and (metadata.get("resourceVersion") or controller_of(metadata)):
        return
    kind = named(whole.group, whole.kind)
    found = gangs(whole.raw, kind, whole.pods)
    if kind.per_node and fleet:
        found = [
            Gang([JobRole(pod, (admission.suitable_nodes(pod, fleet) & ~fleet.pools).bit_count())])
            for pod in whole.pods
        ]
    for gang in found:
        yield from _over_quota(gang, whole, context)
