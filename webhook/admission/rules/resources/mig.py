"""MIG resource names. One that the cluster offers is valid, always."""

import re
from collections.abc import Iterator

from webhook.admission.rules.resources.limits import is_offered, renamed
from webhook.admission.rules.rule import Context, rule
from webhook.analysis.fit.sharing import means_mig_slices
from webhook.model.gpu import mig, names
from webhook.model.gpu.quantity import milli, whole
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, FieldPath, Pod

_UNITS = ("g", "gb", "gi", "gib", "b")
_STRATEGIES = {
    "single": "its MIG strategy is single, where a slice has the same name as a whole GPU",
    "none": "its MIG strategy is none, so it hands out whole GPUs only",
}


def _not_offered(pod: Pod, context: Context) -> Iterator[tuple[Container, str, str, FieldPath]]:
    """Each name that is meant for MIG and that nothing offers: its container, name, profile and path."""
    for container, name, amount, path in pod.extended_resources:
        profile = mig.attempted_profile(name)
        if profile is not None and milli(amount) != 0 and not is_offered(name, context):
            yield container, name, profile, path


def _nearest_name(name: str, profile: str, context: Context) -> str:
    """A slip of spelling is put right. A profile that does not exist gives way to one that is on offer."""
    known = mig.PROFILES | context.policy.mig_profiles if context.policy.mig_profiles else mig.PROFILES
    best = mig.nearest(profile, known)
    fleet = context.facts.fleet
    offered = [each for each in fleet.offered if each.startswith(names.MIG_PREFIX)] if fleet else []
    if offered and mig.size_of(best) != mig.size_of(profile):
        by_profile = {mig.profile_of(each): each for each in sorted(offered, reverse=True)}
        return by_profile[mig.nearest(profile, by_profile)]
    return names.MIG_PREFIX + best + (names.SHARED if name.endswith(names.SHARED) else "")


def _meaning(profile: str) -> list[str]:
    """Its numbers and its variant, without units and punctuation."""
    return [part for part in re.findall("[0-9]+|[a-z]+", profile.lower()) if part not in _UNITS]


def _is_unknown_profile(name: str) -> bool:
    profile = mig.attempted_profile(name)
    return profile is not None and not (name.startswith(names.MIG_PREFIX) and profile in mig.PROFILES)


@rule("mig-profile", "A malformed MIG name, or a profile that no GPU has, is denied")
def mig_profile(pod: Pod, context: Context) -> Iterator[Finding]:
    for container, name, profile, path in _not_offered(pod, context):
        well_named = name.startswith(names.MIG_PREFIX)
        if not _is_unknown_profile(name) or (well_named and profile in context.policy.mig_profiles):
            continue
        nearest = _nearest_name(name, profile, context)
        is_respelling = _meaning(profile) == _meaning(mig.profile_of(nearest))
        if well_named and mig.is_well_formed(profile):
            cause = f"no known GPU has the MIG profile {profile}"
            advice = "For a newer GPU, your administrator can add it to mig.profiles in the policy."
        else:
            cause = f'"{name}" is not a MIG name, which reads nvidia.com/mig-<slices>g.<memory>gb'
            advice = ""
        suggestion = renamed(container, name, nearest) if is_respelling else []
        fix = f'write "{nearest}"'
        yield Finding(Severity.DENY, container, path, cause, fix, advice=advice, suggestion=suggestion)


@rule("mig-strategy", "A MIG name is denied where the MIG strategy is none or single")
def mig_strategy(pod: Pod, context: Context) -> Iterator[Finding]:
    fleet, declared = context.facts.fleet, context.policy.mig_strategy
    strategy = declared or (fleet.mig_strategy if fleet else None)
    if strategy not in _STRATEGIES:
        return
    severity = Severity.WARN if not declared and fleet and fleet.proves_nothing else Severity.DENY
    for container, name, _, path in _not_offered(pod, context):
        cause = f"this cluster does not offer {name}: {_STRATEGIES[strategy]}"
        yield Finding(severity, container, path, cause, f'ask for "{names.GPU}" instead')


@rule("mig-count", "More than one MIG device in a container draws a warning", gpu_only=True, advisory=True)
def mig_count(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.gpu_containers:
        slices = {
            name: whole(amount) or 0
            for name, amount in container.limits.items()
            if name.startswith(names.MIG_PREFIX)
        }
        path = (*container.path, "resources", "limits")
        doubt = "a process may be able to use only one"
        if (total := sum(slices.values())) > 1:
            cause = f"it asks for {total} MIG devices, and {doubt}"
            fix = "ask for one larger profile, unless it runs a process for each"
            yield Finding(Severity.WARN, container, path, cause, fix)
        elif (total := whole(container.limits.get(names.GPU)) or 0) > 1 and means_mig_slices(
            pod, context.facts.fleet
        ):
            cause = f"here {names.GPU} means MIG slices, so it gets {total} of those, and {doubt}"
            fix = "ask for one, or choose nodes with whole GPUs, unless it runs a process for each"
            yield Finding(Severity.WARN, container, path, cause, fix, raisable=False)
