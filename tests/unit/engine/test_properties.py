import random

import pytest

from tests.support import toolkit_model
from tests.support.builders import Answer, container, pod
from tests.support.random_pods import random_pod
from webhook.model.pod.patch import pointer
from webhook.model.policy.settings import Policy

POLICY = Policy(tolerations=({"key": "sku", "operator": "Exists"},))
modes = pytest.mark.parametrize("mode", ["enforce", "strict"])


def admitted_pods(mode, count=1500):
    rng = random.Random(7)
    answers = [Answer(random_pod(rng), mode, policy=POLICY) for _ in range(count)]
    assert not any(answer.verdict.crashes for answer in answers)
    allowed = [answer for answer in answers if answer.allowed]
    assert count / 3 < len(allowed) < count
    return allowed


def containers_of(admitted):
    return admitted["spec"]["containers"] + admitted["spec"].get("initContainers", [])


@modes
def test_a_second_pass_changes_nothing(mode):
    for first in admitted_pods(mode):
        second = Answer(first.object, mode, policy=POLICY)

        assert (second.allowed, second.patch) == (True, []), first.request.object


@modes
def test_validate_admits_whatever_mutate_admitted(mode):
    for first in admitted_pods(mode):
        assert Answer(first.object, mode, policy=POLICY, validating=True).allowed, first.request.object


def differences(before, after, at=()):
    if isinstance(before, dict) or (before is None and isinstance(after, dict)):
        for key in {*(before or {}), *(after or {})}:
            yield from differences((before or {}).get(key), (after or {}).get(key), (*at, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, (*at, index))
    elif before != after:
        yield pointer(at) + "/"


@modes
def test_the_patch_touches_only_the_paths_that_findings_name(mode):
    own_annotations = "/metadata/annotations/gpu-warden.io~1"
    for answer in admitted_pods(mode):
        named = [pointer(each.path) + "/" for each in answer.verdict.findings if each.severity == "fix"]

        for changed in differences(answer.request.object, answer.object):
            assert changed.startswith((*named, own_annotations)), answer.request.object


def test_warn_mode_changes_and_denies_nothing_but_tells_what_enforce_would():
    rng = random.Random(8)
    for sent in (random_pod(rng) for _ in range(500)):
        warned, enforced = Answer(sent, "warn"), Answer(sent)

        assert (warned.allowed, warned.patch) == (True, [])
        assert [rule for rule, _ in warned.told] == [rule for rule, _ in enforced.told]
        assert warned.verdict.told == warned.messages


def overreach(pod):
    return [
        (container["name"], image, swarm)
        for container in containers_of(pod)
        for image in toolkit_model.IMAGES
        for swarm in (None, "DOCKER_RESOURCE_GPU")
        if toolkit_model.devices_seen(pod, container, image, swarm) - toolkit_model.allocation(pod, container)
    ]


def test_no_container_admitted_in_strict_sees_more_than_its_grant():
    answers = admitted_pods("strict", 5000)

    assert all(overreach(answer.request.object) for answer in answers), "the model must see the routes"
    for answer in answers:
        assert overreach(answer.object) == [], answer.request.object


def test_validate_alone_holds_strict():
    """Another webhook may undo any one of our repairs after our last pass."""
    rng = random.Random(9)
    denied = 0
    for answer in admitted_pods("strict"):
        tampered = answer.object
        victim = rng.choice(containers_of(tampered))
        victim["env"].pop(rng.randrange(len(victim["env"])))

        if Answer(tampered, "strict", validating=True).allowed:
            assert overreach(tampered) == []
        else:
            denied += 1
    assert denied > 100


def test_no_container_in_strict_loses_its_grant():
    for answer in admitted_pods("strict"):
        for each in containers_of(answer.object):
            seen = toolkit_model.devices_seen(answer.object, each, toolkit_model.IMAGES[-1])

            assert seen == toolkit_model.allocation(answer.object, each)


def pod_with_odd_resources(rng):
    names = ["gpu", "GPU", "gpumem", "gpumem-percentage", "gpucores", "priority", "mig-1g.10gb", "mig-3g.6gb"]
    amounts = ["0", "1", 1, "2", "-1", "500m", 1.0, 0.5, "100", "101", "3k", "3Gi", 10**6, "many", True, None]

    def some():
        return {f"nvidia.com/{rng.choice(names)}": rng.choice(amounts) for _ in range(rng.randrange(3))}

    limits = some()
    resources = {"limits": limits, "requests": rng.choice([limits, {}, some()])}
    spec = rng.choice([{}] * 8 + [{"resources": resources}, {"extendedResources": []}])
    fields = rng.choice([{}] * 9 + [{"extendedResourceRequests": ["gpu"]}])
    annotations = rng.choice([None] * 9 + [{"gpu-warden.io/config-files": "*.txt"}])
    return pod(container(resources=resources, **fields), annotations=annotations, **spec)
