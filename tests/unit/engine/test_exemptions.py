from datetime import UTC, datetime, timedelta

import pytest

from tests.support.builders import GPU, PRIVILEGED, Answer, container, pod, workload

IGNORE = "gpu-warden.io/ignore"
TWO_SLICES = container(limits={"nvidia.com/mig-1g.10gb": "2"})


def rules_told(sent, **options):
    return [rule for rule, _ in Answer(sent, **options).told]


@pytest.mark.parametrize(("days", "exempt"), [(2, True), (-1, False)])
def test_an_exemption_ends_with_its_date(policy_from, days, exempt):
    last_day = datetime.now(UTC).date() + timedelta(days)
    policy = policy_from(f"exemptions: [{{namespaces: [team], expires: {last_day}}}]")

    told = rules_told(pod(container(limits=GPU, securityContext=PRIVILEGED)), policy=policy)

    assert ("privileged" not in told) == exempt


@pytest.mark.parametrize("listed", ["mig-count", "gpu-fit, mig-count", "gpu-fit\nmig-count\n"])
def test_an_author_can_silence_advice(listed):
    assert rules_told(pod(TWO_SLICES)) == ["mig-count"]
    assert rules_told(pod(TWO_SLICES, annotations={IGNORE: listed})) == []


def test_a_workload_is_silenced_on_its_template():
    sent = workload(pod(TWO_SLICES))
    sent["spec"]["template"]["metadata"]["annotations"] = {IGNORE: "mig-count"}

    assert rules_told(sent) == []


def test_an_author_cannot_lift_a_denial_a_repair_or_an_isolation_warning(policy_from):
    raised = policy_from("severities: [{rule: mig-count, severity: deny}]")
    annotations = {IGNORE: "mig-count, privileged, host-pid"}
    sent = pod(TWO_SLICES | {"securityContext": PRIVILEGED}, annotations=annotations, hostPID=True)

    told = Answer(sent, policy=raised).told

    assert {("mig-count", "deny"), ("privileged", "fix"), ("host-pid", "warn")} <= set(told)
