"""The two pure functions that decide."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from webhook.admission.engine import fragments, grants, limits, outcomes, pods, workloads
from webhook.admission.engine.catalog import POD_RULES
from webhook.admission.engine.messages import Tense
from webhook.admission.engine.request import CREATE, UPDATE, Request
from webhook.admission.engine.run_rules import MALFORMED, failure, read_pod
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.rule import Context, Facts, Need
from webhook.model.pod.model import FieldPath, Json
from webhook.model.pod.patch import applied
from webhook.model.policy.modes import Mode
from webhook.model.policy.settings import Policy
from webhook.model.text import work

_NEEDS = list(dict.fromkeys(rule.needs for rule in POD_RULES if rule.needs))


def needs(request: Request, policy: Policy) -> Collection[Need]:
    """The objects that the caller should read before `review`."""
    wanted: list[Need] = []
    try:
        if request.sub_resource == "scale":
            wanted += filter(None, [workloads.scale_target(request)])
        elif request.sub_resource or request.is_for_mirror_pod:
            pass
        elif not request.is_pod:
            for template in workloads.templates_to_judge(request):
                wanted += _pod_needs(request, template.raw, policy, request.object, template.at)
        elif request.operation == CREATE:
            wanted += _pod_needs(request, request.object, policy)
    except Exception:  # review() meets the same fault, and reports it
        return ()
    return dict.fromkeys(wanted) if wanted else ()


def _pod_needs(
    request: Request, raw: Any, policy: Policy, workload: Json | None = None, at: FieldPath = ()
) -> list[Need]:
    pod = grants.assign_unread(read_pod(request, raw, workload, at), policy)
    return [*grants.needs(pod), *(need for needs_of in _NEEDS for need in needs_of(pod))]


def _context(request: Request, policy: Policy, facts: Facts, mode: Mode) -> Context:
    if facts.fleet is not None and facts.fleet.policy is not policy:
        facts = replace(facts, fleet=facts.fleet.with_policy(policy))
    return Context(
        policy,
        facts,
        mode == Mode.STRICT,
        user=request.user,
        groups=request.groups,
        stored=request.old_object or None,
    )


def review(
    request: Request,
    policy: Policy,
    facts: Facts,
    mode: Mode = Mode.ENFORCE,
    validating: bool = False,
) -> Verdict:
    verdict = Verdict()
    if request.operation not in (CREATE, UPDATE) or request.is_for_mirror_pod:
        return verdict
    warn_only, context = mode == Mode.WARN, _context(request, policy, facts, mode)
    # warn mode repairs nothing, so what /validate sees there is still the author's Pod.
    is_last_call = validating and not warn_only
    try:
        with work.Limit(limits.COMMAND_STEPS):
            if not request.is_pod:
                workloads.review(request, context, warn_only, verdict)
            elif request.operation == CREATE and not request.sub_resource:
                pods.create(request, context, warn_only, is_last_call, verdict)
            elif request.sub_resource in pods.SUB_RESOURCES:
                pods.update(request, context, warn_only, is_last_call, verdict)
    except Exception as error:
        verdict = Verdict()
        findings = failure(request.object, MALFORMED, error, verdict)
        if warn_only:
            outcomes.only_warn(findings, verdict)
        else:
            outcomes.decide(findings, verdict, Tense.LATER)
    if validating:
        verdict.patch = []
    return verdict


def review_fragment(request: Request, policy: Policy, facts: Facts, mode: Mode) -> Verdict:
    """For a Pod that holds only a part of one container. No API server sends one; files hold them."""
    verdict = Verdict()
    with work.Limit(limits.COMMAND_STEPS):
        fragments.review(request, _context(request, policy, facts, mode), mode == Mode.WARN, verdict)
    return verdict


def admitted(request: Request, verdict: Verdict) -> Json:
    """A copy of the object, with each Pod spec as its Pods would be admitted."""
    result = applied(request.object, verdict.patch)
    for template, patch in verdict.previews:
        template.put_back(result, applied(template.raw, patch))
    return result
