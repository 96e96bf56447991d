"""MIG resource names. One that the cluster offers is valid, always."""

import re
from collections.abc import Iterator

from webhook.admission.rules.resources.limits import is_offered, renamed
from webhook.admission.rules.rule import Context, rule
from webhook.analysis.fit.sharing import means_mig_slices
from webhook.analysis.fleet.hardware import PRODUCT_LABEL
from webhook.analysis.fleet.node_index import LABEL
from webhook.analysis.fleet.selectors import required_terms
from webhook.analysis.injection import chosen_nodes
from webhook.model.gpu import mig, names
from webhook.model.gpu.quantity import milli, whole
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, FieldPath, Pod, once

_UNITS = ("g", "gb", "gi", "gib", "b")
_MOST_PRODUCTS = 50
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


def _products(pod: Pod, context: Context) -> list[str]:
    """What may name the Pod's card: the values that it selects, and its nodes' products."""
    wanted = (each for term in required_terms(pod.spec) for each in term if each.operator == "In")
    products = [*pod.node_selector.values(), *(value for each in wanted for value in each.values)]
    if (fleet := context.facts.fleet) and not fleet.may_gain_unknown_nodes:
        products += fleet.nodes.values(LABEL, PRODUCT_LABEL, chosen_nodes(pod, fleet))
    return products[:_MOST_PRODUCTS]


@once
def _candidates(pod: Pod, context: Context) -> tuple[dict[str, str], set[str]]:
    """The names on offer where the Pod may run, by profile; and the profiles that its card may have."""
    fleet, offered = context.facts.fleet, {}
    if fleet:
        slices = sorted((name for name in fleet.offered if name.startswith(names.MIG_PREFIX)), reverse=True)
        nodes = chosen_nodes(pod, fleet) or fleet.nodes.everything
        offered = {mig.profile_of(name): name for name in slices if fleet.nodes.offering(name) & nodes}
    of_card = {profile for product in _products(pod, context) for profile in mig.profiles_of(product)}
    return offered, {*(of_card or mig.PROFILES), *context.policy.mig_profiles}


def _nearest_name(pod: Pod, name: str, profile: str, context: Context) -> str:
    """One that the Pod's nodes offer, or else one that its card has."""
    offered, known = _candidates(pod, context)
    best, fleet = mig.nearest(profile, known), context.facts.fleet
    may_come = fleet and fleet.may_gain_unknown_nodes and mig.size_of(best) == mig.size_of(profile)
    if offered and (best in offered or not may_come):
        return offered[mig.nearest(profile, offered)]
    return names.MIG_PREFIX + best + (names.SHARED if name.endswith(names.SHARED) else "")


def _strategy(context: Context) -> str | None:
    fleet = context.facts.fleet
    return context.policy.mig_strategy or (fleet.mig_strategy if fleet else None)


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
        nearest = (
            names.GPU if _strategy(context) in _STRATEGIES else _nearest_name(pod, name, profile, context)
        )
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
    strategy = _strategy(context)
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
