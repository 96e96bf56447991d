from datetime import date

import pytest

from tests.support.builders import GPU, NVD, PRIVILEGED, Answer, container, env_of, gpu_pod, pod
from webhook.model.errors import UserError
from webhook.model.policy.settings import Policy


def test_a_policy_with_no_settings_has_the_defaults(policy_from):
    assert policy_from("") == Policy()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("injct: {}", ':2: injct is not a setting; did you mean "inject"?'),
        (
            "inject:\n  runtimeClass: x",
            ':3: inject.runtimeClass is not a setting; did you mean "runtimeClassName"?',
        ),
        (
            "inject:\n  runtimeClassName: My Class",
            ':3: inject.runtimeClassName has "My Class", which is not valid',
        ),
        (
            "inject:\n  nodeSelector:\n    gpu: on",
            ":4: inject.nodeSelector.gpu is not text; put it in quotes",
        ),
        (
            "inject:\n  tolerations:\n  - {key: a, effect: NoSchedul}",
            ":4: inject.tolerations[0].effect cannot be",
        ),
        ("mig:\n  strategy: mixd", ':3: mig.strategy cannot be "mixd"; did you mean "mixed"?'),
        ("mig: {profiles: [big]}", ':2: mig.profiles[0] has "big", which is no MIG profile'),
        ("isolation:\n  hostPaths: /data", ":3: isolation.hostPaths is not a list"),
        (
            "severities:\n- rule: privilged\n  severity: warn",
            'cannot be "privilged"; did you mean "privileged"?',
        ),
        (
            "exemptions:\n- images: [tool]",
            ":3: exemptions[0] selects by something that any Pod's author can write",
        ),
        ("exemptions:\n- {users: [a], serviceAccounts: [b]}", "add its namespaces"),
        ("exemptions:\n- preset: gpu-tooling", "add its namespaces"),
        ("exemptions:\n- name: all", ":3: exemptions[0] would exempt every Pod"),
        ("exemptions:\n- namespaces: [a]\n  images: []", ":4: exemptions[0].images is empty"),
        ("exemptions:\n- namespaces: [a]\n  images:", ":4: exemptions[0].images is empty"),
        ("fit: {pools: [{name: a}]}", "fit.pools[0].allocatable is missing"),
        (
            "inject: {nodeLabel: a}",
            "is not a setting; write one of: runtimeClassName, nodeSelector, tolerations,",
        ),
        ("exceptions: []", 'did you mean "exemptions"?'),
        ("mode: strict", ":2: mode is not a setting; write one of: apiVersion, kind, inject,"),
        ("namespaces: [a]", ":2: namespaces is not a setting; write one of:"),
        ("exemptions:\n- users: [a]\n  expires: 31/12/2027", ":4: exemptions[0].expires is not a date"),
        ("mig: {}\nmig: {}", ':3: "mig" is given twice'),
        ("mig:\n\tstrategy: none", ":3: a tab indents this line"),
        ("---\nmig: {}", "a policy is one YAML document, and this has 2"),
    ],
)
def test_a_mistake_names_its_line_and_fix(policy_from, text, error):
    with pytest.raises(UserError) as raised:
        policy_from(text)

    assert error in str(raised.value)


def test_lists_that_replace_a_default_and_an_expiry_are_read(policy_from):
    policy = policy_from(
        "isolation: {allocationWriters: [], kaiSchedulers: [mine]}\n"
        "exemptions: [{users: [a], expires: 2027-03-31}, {users: [b]}]"
    )

    assert (policy.allocation_writers, policy.kai_schedulers) == ((), ("mine",))
    assert [each.expires for each in policy.exemptions] == [date(2027, 3, 31), None]


def test_injection_is_configurable_and_can_be_off(policy_from):
    custom = policy_from(
        "inject: {runtimeClassName: kata, nodeSelector: {pool: a}, tolerations: [{key: sku}]}"
    )
    off = policy_from("inject: {runtimeClassName: off, nodeSelector: off}")

    spec = Answer(gpu_pod(), policy=custom).object["spec"]

    assert (spec["runtimeClassName"], spec["nodeSelector"]) == ("kata", {"pool": "a"})
    assert spec["tolerations"] == [{"key": "sku"}]
    assert Answer(gpu_pod(), policy=off).patch == []


@pytest.mark.parametrize(
    ("selector", "exempt"),
    [
        ("namespaces: [te*]", True),
        ("namespaces: [other]", False),
        ("users: [ci]", True),
        ("users: [c]", False),
        ("groups: [admins]", True),
        ("namespaces: [team], users: [other]", False),
        ("namespaces: [team], serviceAccounts: [default]", True),
        ("namespaces: [team], runtimeClasses: [kata]", False),
        ("namespaces: [team], images: [example.com/app]", True),
        ("namespaces: [team], images: [example.com/ap]", False),
        ("namespaces: [team], rules: [host-pid]", False),
    ],
)
def test_an_exemption_applies_where_all_its_selectors_match(policy_from, selector, exempt):
    policy = policy_from(f"exemptions: [{{name: x, {selector}}}]")
    user = {"username": "ci", "groups": ["admins"]}

    answer = Answer(gpu_pod(securityContext=PRIVILEGED), policy=policy, userInfo=user)

    assert (("privileged", "fix") not in answer.told) == exempt
    assert answer.verdict.audit.get("exemptions") == ("x" if exempt else None)


TOOLING = "exemptions: [{preset: gpu-tooling, namespaces: [team]}]"
EXPORTER = container(
    "dcgm", image="nvcr.io/nvidia/k8s/dcgm-exporter:4.5@sha256:ab", securityContext=PRIVILEGED
)


def test_an_image_exemption_covers_that_container_alone(policy_from):
    policy = policy_from(TOOLING)

    answer = Answer(pod(EXPORTER, container()), "strict", policy=policy)

    assert answer.object["spec"]["containers"][0] == EXPORTER
    assert env_of(answer.object, 1)[NVD] == "void"
    assert Answer(pod(EXPORTER, hostPID=True), "strict", policy=policy).allowed
    assert not Answer(pod(EXPORTER, container(), hostPID=True), "strict", policy=policy).allowed


def test_an_image_exemption_is_judged_again_when_the_image_changes(policy_from):
    def change_to(image):
        return Answer(
            pod(EXPORTER | {"image": image}), "strict", policy=policy_from(TOOLING), old=pod(EXPORTER)
        )

    assert change_to("nvcr.io/nvidia/k8s/dcgm-exporter:5").allowed
    assert ("privileged", "deny") in change_to("example.com/shell").told


@pytest.mark.parametrize(("severity", "allowed"), [("deny", False), ("warn", True), ("off", True)])
def test_a_severity_replaces_the_repair_in_its_namespaces(policy_from, severity, allowed):
    policy = policy_from(
        "inject: {runtimeClassName: off, nodeSelector: off}\n"
        f"severities: [{{rule: privileged, severity: {severity}, namespaces: [team]}}]"
    )
    sent = pod(container(limits=GPU, securityContext=PRIVILEGED))

    answer = Answer(sent, policy=policy)

    assert (answer.allowed, Answer(sent, policy=policy, validating=True).allowed) == (allowed, allowed)
    assert answer.object["spec"]["containers"] == sent["spec"]["containers"]
    assert answer.verdict.audit["severities"] == f"privileged={severity}"
    assert ("privileged", "fix") in Answer(sent, policy=policy, namespace="other").told
