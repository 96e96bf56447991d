"""Keeps a namespace's Pods on the GPU models that the policy allows it."""

from collections.abc import Iterator, Sequence

from webhook.admission.rules.rule import Context, rule
from webhook.analysis.fit import admission, gates
from webhook.analysis.fit.allowance import fits_only_others, sources_of
from webhook.analysis.fit.phrases import listing
from webhook.analysis.fleet.allowed import (
    Allowed,
    GpuSource,
    Models,
    Route,
    Term,
    allowed_for,
    confines,
    is_allowed,
    named_models,
)
from webhook.analysis.fleet.selectors import TERMS, as_term, required_terms, written_term
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import FieldPath, Pod

_AFFINITY = ("spec", "affinity")
_MOST_TERMS = 256


class _RefusedError(Exception):
    def __init__(self, cause: str, fix: str, path: FieldPath = ("spec",)) -> None:
        self.cause, self.fix, self.path = cause, fix, path


def _may_use(pod: Pod, models: Models) -> str:
    allowance = f"only {listing(models)}" if models else "no GPU"
    return f'namespace "{pod.namespace}" may use {allowance}'


def _check_node_name(name: str, allowed: Allowed, fleet: Fleet | None) -> None:
    if not (fleet and fleet.nodes.named(name) & allowed.nodes):
        cause = f"nodeName puts it on {name}, which is not known to have such a GPU"
        raise _RefusedError(cause, "remove nodeName", ("spec", "nodeName"))


def _check_named_models(terms: Sequence[Term], allowed: Allowed, models: Models) -> None:
    def refused_values(term: Term) -> tuple[str, ...]:
        lists = named_models(term, allowed)
        return next((each for each in lists if not any(is_allowed(value, models) for value in each)), ())

    others = list(map(refused_values, terms))
    if all(others):
        cause = f"it selects {listing(value for values in others for value in values)}"
        raise _RefusedError(cause, "select one of those models, or none")


def _check_room(pod: Pod, source: GpuSource, allowed: Allowed, fleet: Fleet | None) -> None:
    if fleet is None or not allowed.routes:
        asked = "its claim" if source.dra_vendor else source.resource
        cause = f"no node or pool is known to have such a GPU for {asked}"
        raise _RefusedError(cause, "ask your administrator for such a node, or for a wider allowance")
    demand = None if gates.hides_fit(pod) else admission.demand_of(pod, fleet)
    if demand and fits_only_others(demand, allowed, fleet):
        fix = "change its size, selectors or tolerations to suit those nodes, or ask your administrator"
        raise _RefusedError("it fits only nodes with other GPUs", fix)


def _routes_for(term: Term, allowed: Allowed, fleet: Fleet) -> Sequence[Route]:
    """Those that lead somewhere. A term that has none still needs one, to keep it off the other nodes."""
    meeting = fleet.nodes.meeting_all
    nodes = meeting(term) & allowed.nodes
    useful = [each for each in allowed.routes if each.by_karpenter or meeting(each.term) & nodes]
    return useful or allowed.routes[:1]


def _steered(pod: Pod, terms: list[Term], source: GpuSource, models: Models, context: Context) -> list[Term]:
    """Each term that could lead elsewhere becomes one for each route."""
    fleet = context.facts.fleet
    allowed = allowed_for(source, models, fleet)
    selected = as_term(pod.node_selector)
    whole = [[*selected, *term] for term in terms]
    if name := pod.spec.get("nodeName"):
        if context.facts.has_cluster:
            _check_node_name(name, allowed, fleet)
        return terms
    is_safe = [confines(each, allowed, models, fleet) for each in whole]
    if all(is_safe):
        return terms
    _check_named_models(whole, allowed, models)
    if not context.facts.has_cluster:  # `check` with no nodes
        return terms
    _check_room(pod, source, allowed, fleet)
    steered: list[Term] = []
    for term, with_selector, safe in zip(terms, whole, is_safe, strict=True):
        routes = _routes_for(with_selector, allowed, fleet) if fleet and not safe else ()
        steered += [[*term, *route.term] for route in routes] or [term]
    if len(steered) > _MOST_TERMS:
        cause = f"its node affinity would need over {_MOST_TERMS} terms to say so"
        raise _RefusedError(cause, "give it fewer nodeSelectorTerms", _AFFINITY)
    return steered


def _is_judged(source: GpuSource, models: Models, context: Context) -> bool:
    """A claim's devices must show their product in the ResourceSlices."""
    facts = context.facts
    return not (source.dra_vendor and facts.has_cluster) or allowed_for(source, models, facts.fleet).is_known


@rule("gpu-allowance", "Keeps a Pod to the GPU models that its namespace may use", guard=True)
def gpu_allowance(pod: Pod, context: Context) -> Iterator[Finding]:
    if (models := context.policy.models_for(pod.namespace)) is None:
        return
    sources = sources_of(pod, context.facts.fleet)
    if sources and not models:
        yield Finding(
            Severity.DENY, None, ("spec",), _may_use(pod, models), "ask your administrator for an allowance"
        )
        return
    judged = [source for source in sources if _is_judged(source, models, context)]
    if judged != sources or (
        context.facts.has_cluster and any(each.has_unread_claim for each in pod.containers)
    ):
        cause = f"{_may_use(pod, models)}, and the model behind its DRA claim cannot be told"
        fix = "create the claim first, with a class whose ResourceSlices name their product"
        yield Finding(Severity.DENY if context.strict else Severity.WARN, None, ("spec",), cause, fix)
    # An empty term matches no node, while no term at all matches every node.
    written = required_terms(pod.spec)
    terms: list[Term] = [term for term in written if term] if written else [[]]
    steered = terms
    try:
        for source in judged if terms else ():
            steered = _steered(pod, steered, source, models, context)
    except _RefusedError as error:
        yield Finding(
            Severity.DENY, None, error.path, f"{_may_use(pod, models)}, and {error.cause}", error.fix
        )
        return
    if steered != terms:
        edits = [Edit(Action.SET, ("spec", *TERMS), list(map(written_term, steered)))]
        fix = "add a node affinity for them"
        yield Finding(
            Severity.FIX,
            None,
            _AFFINITY,
            _may_use(pod, models),
            fix,
            edits,
            routine=True,
            raisable=False,
            foretold=True,
        )
