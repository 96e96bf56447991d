import pytest

from tests.support.builders import GPU, Answer, container, gpu_pod, pod
from tests.support.custom_kinds import custom
from webhook.admission.engine.request import MalformedReview, Request
from webhook.model.gpu import mig


@pytest.fixture
def crashing_rule(monkeypatch):
    monkeypatch.setattr(mig, "nearest", lambda *_: 1 / 0)
    return pod(container(limits={"nvidia.com/mig-1g.5g": "1"}), hostPID=True)


def test_a_crash_denies_with_the_rules_id_and_the_other_rules_go_on(crashing_rule):
    answer = Answer(crashing_rule)

    assert answer.told == [("mig-profile", "deny"), ("host-pid", "warn")]
    assert answer.verdict.denial.startswith("[mig-profile] this rule failed with ZeroDivisionError")
    assert [rule for rule, _ in answer.verdict.crashes] == ["mig-profile"]


def test_in_warn_mode_a_crash_admits_with_a_warning(crashing_rule):
    answer = Answer(crashing_rule, "warn")

    assert answer.allowed
    assert answer.verdict.warnings[0].startswith("[mig-profile] enforce would deny this: this rule failed")


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (pod(containers="app"), "spec.containers is text, but must be a list"),
        (pod(None), "spec.containers[0] is empty, but must be a mapping"),
        (pod(), "the Pod has no containers"),
        (gpu_pod(limits=["a"]), "spec.containers[0].resources.limits is a list, but must be a mapping"),
        (gpu_pod(securityContext={"privileged": "true"}), "privileged is text, but must be true or false"),
        (gpu_pod(args=["--gpu", 1]), "spec.containers[0].args[1] is a number, but must be text"),
        (pod(container(limits=GPU), volumes=[7]), "spec.volumes[0] is a number, but must be a mapping"),
    ],
)
def test_an_odd_type_is_blamed_on_the_pod(sent, message):
    answer = Answer(sent)

    assert answer.told == [("malformed-pod", "deny")]
    assert message in answer.verdict.denial
    assert answer.verdict.crashes == []


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"nodeSelector": ["a"]}, "spec.nodeSelector"),
        ({"nodeSelector": {"gpu": True}}, "spec.nodeSelector.gpu"),
        ({"tolerations": {"key": "a"}}, "spec.tolerations"),
        ({"tolerations": ["a"]}, "spec.tolerations[0]"),
        ({"runtimeClassName": 1}, "spec.runtimeClassName"),
        ({"priorityClassName": 1}, "spec.priorityClassName"),
        ({"hostPID": "false"}, "spec.hostPID"),
        ({"initContainers": [container(env={"N": 1})]}, "spec.initContainers[0].env[0].value"),
    ],
)
@pytest.mark.parametrize("limits", [GPU, None])
def test_an_odd_type_is_named_even_where_no_rule_would_trip_over_it(spec, field, limits):
    odd = pod(container(limits=limits), **spec)

    for sent in (odd, custom("kubeflow.org/v1", "Notebook", template={"spec": odd["spec"]})):
        answer = Answer(sent)

        assert (answer.told, answer.patch) == ([("malformed-pod", "deny")], [])
        assert f"{field} is " in answer.verdict.denial


def test_what_an_api_server_accepts_is_not_malformed():
    sent = pod(container(limits={**GPU, "memory": "1e100"}), nodeSelector={"a": None}, tolerations=None)

    assert Answer(sent).told == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"uid": 5}, "request.uid is a number, but must be text"),
        ({"operation": "GET"}, "needs a uid, and an operation"),
        ({"kind": {"kind": []}}, "request.kind.kind is a list"),
        ({"object": None}, "request.object is empty"),
        ({"operation": "UPDATE"}, "request.oldObject is empty"),
        ({"userInfo": "me"}, "request.userInfo is text"),
    ],
)
def test_a_malformed_request_names_its_field(fields, message):
    with pytest.raises(MalformedReview, match=message):
        Request({"uid": "1", "operation": "CREATE", "object": gpu_pod()} | fields)


def test_warnings_stay_on_one_line_and_within_the_api_servers_budget():
    many = [container(f"c\n{index}", GPU, securityContext={"privileged": True}) for index in range(50)]

    warnings = Answer(pod(*many)).verdict.warnings

    assert sum(map(len, warnings)) < 4096
    assert "\n" not in "".join(warnings)
    assert warnings[-1].startswith(f"and {51 - len(warnings)} more")


@pytest.mark.parametrize(
    "sent",
    [pod(*[container()] * 1001), gpu_pod(env={f"DOCKER_RESOURCE_{index}": "0" for index in range(6000)})],
    ids=["containers", "findings"],
)
def test_a_pod_that_would_use_up_memory_is_denied_in_one_line(sent):
    assert Answer(sent).told == [("too-large", "deny")]


@pytest.mark.parametrize("count", [30, 100, 1000])
def test_a_long_record_of_changes_holds_only_whole_lines(count):
    many = [container(f"c{index}", GPU, securityContext={"privileged": True}) for index in range(count)]

    answer = Answer(pod(*many))

    record = answer.object["metadata"]["annotations"]["gpu-warden.io/changes"]
    assert 0 < len(record) <= 8192
    assert set(record.splitlines()) <= set(answer.messages)


@pytest.mark.parametrize("limits", [GPU, None])
def test_command_lines_that_are_much_work_cost_only_advice(limits):
    script = "nvidia-smi; " + "run $A 'b' \"$C\" d; " * 110
    many = [container(f"c{n}", limits, command=["sh", "-c", f"{script} echo {n}"]) for n in range(40)]

    answer = Answer(pod(*many))

    assert answer.allowed
    assert answer.verdict.crashes == []
