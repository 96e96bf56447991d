import pytest

from tests.support.builders import (
    GPU,
    NVD,
    PRIVILEGED,
    Answer,
    cluster,
    container,
    env_of,
    gpu_pod,
    node,
    pod,
    workload,
)
from tests.support.routes import CONFIG_MAPS, ROUTES
from webhook.engine.catalog import GUARDS
from webhook.engine.request import Request
from webhook.engine.review import needs
from webhook.fleet.snapshot import Fleet
from webhook.policy.settings import Policy
from webhook.rules.rule import Facts

FACTS = Facts(None, {("ConfigMap", "team", name): {"data": data} for name, data in CONFIG_MAPS.items()})


@pytest.mark.parametrize("mode", ["enforce", "strict"])
@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_validate_denies_what_mutate_would_have_repaired(route, mode):
    answer = Answer(route.pod, mode, facts=FACTS, validating=True)

    assert (route.rule, "warn" if getattr(route, mode) == "warn" else "deny") in answer.told
    assert answer.patch == []


def test_every_guard_has_a_route_or_a_test_below():
    below = {"image-visible-devices", "share-without-count", "node-name"}

    assert {route.rule for route in ROUTES.values()} | below == GUARDS


def test_the_warning_for_a_stripped_container_says_what_to_use_instead():
    assert Answer(gpu_pod(securityContext=PRIVILEGED)).messages == [
        '[privileged] container "app": privileged shows it every GPU on its node; gpu-warden removed '
        '"privileged: true". Root needs no privilege, a camera needs a device plugin, and RDMA needs the '
        "IPC_LOCK capability. If a config file names a GPU that is now gone, list it in the annotation "
        "gpu-warden.io/config-files."
    ]


@pytest.mark.parametrize(
    ("listed", "is_advised"),
    [("other:/b.txt\n/etc/a.txt", False), ("a.txt", False), ("other:/b.txt", True)],
)
def test_the_advice_to_list_files_reads_the_list_as_the_init_step_does(listed, is_advised):
    app = container(limits=GPU, securityContext=PRIVILEGED, workingDir="/srv")
    sent = pod(
        app, container("other", GPU, workingDir="/"), annotations={"gpu-warden.io/config-files": listed}
    )

    (message,) = [each for each in Answer(sent).messages if each.startswith("[privileged]")]

    assert ("gpu-warden.io/config-files" in message) == is_advised


def test_a_privileged_sidecar_is_told_of_hami():
    answer = Answer(pod(container(limits=GPU), container("net", securityContext=PRIVILEGED)))

    assert answer.messages[0].endswith("HAMi 2.10 denies a GPU Pod that has any privileged container.")
    assert answer.object["spec"]["containers"][1]["securityContext"] == PRIVILEGED


@pytest.mark.parametrize(
    ("sent", "is_told"),
    [(pod(container()), False), (workload(pod(container())), False), (pod(container(env={NVD: "0"})), True),
     (pod(container(securityContext=PRIVILEGED)), True), (workload(pod(container()), "DaemonSet"), True)],
)  # fmt: skip
def test_void_is_silent_unless_the_author_may_expect_gpus(sent, is_told):
    answer = Answer(sent)

    assert env_of(answer.object["spec"].get("template", answer.object)) == {NVD: "void"}
    assert any(NVD in warning for warning in answer.verdict.warnings) == is_told


def test_a_missing_void_is_denied_only_in_strict():
    assert Answer(pod(container()), validating=True).allowed
    assert ("image-visible-devices", "deny") in Answer(pod(container()), "strict", validating=True).told


def test_strict_allows_no_path_inside_a_listed_one_unless_a_pattern_does():
    sent = pod(container(), volumes=[{"name": "v", "hostPath": {"path": "/dev/shm/link"}}])

    assert not Answer(sent, "strict").allowed
    assert Answer(sent, "strict", policy=Policy(host_paths=("/dev/shm/*",))).allowed


def test_strict_gives_a_share_its_count():
    answer = Answer(gpu_pod(limits={"nvidia.com/gpumem": "3k"}), "strict")

    assert answer.object["spec"]["containers"][0]["resources"] == {
        "limits": {"nvidia.com/gpumem": "3k", **GPU}
    }


@pytest.mark.parametrize(("name", "allowed"), [("n1", True), ("cpu", False), ("absent", False)])
def test_in_strict_node_name_must_offer_the_gpu(name, allowed):
    facts = cluster(node(), node("cpu", offers={}))

    assert Answer(pod(container(limits=GPU), nodeName=name), "strict", facts=facts).allowed == allowed


KAI_ENV = [{"name": NVD, "valueFrom": {"configMapKeyRef": {"name": "p-abc-0", "key": NVD}}}]


def kai_pod():
    app = container(env=KAI_ENV, envFrom=[{"configMapRef": {"name": "p-abc-0-evar", "optional": True}}])
    annotations = {"gpu-fraction": "0.5", "gpu-fraction-container-name": "app"}
    return pod(container("first"), app, annotations=annotations, schedulerName="kai-scheduler")


@pytest.mark.parametrize(("mode", "trust"), [("enforce", None), ("strict", True)])
def test_kais_reference_stays_where_it_is_trusted(mode, trust):
    answer = Answer(kai_pod(), mode, policy=Policy(trust_kai=trust))

    assert answer.allowed
    assert KAI_ENV[0] in answer.object["spec"]["containers"][1]["env"]
    assert env_of(answer.object, 0)[NVD] == "void"


@pytest.mark.parametrize(("mode", "trust"), [("strict", None), ("enforce", False)])
def test_an_untrusted_annotation_grants_nothing(mode, trust):
    answer = Answer(kai_pod(), mode, policy=Policy(trust_kai=trust))

    assert env_of(answer.object, 1)[NVD] == "void"
    assert ("annotation-grant", "warn") in answer.told


def claiming(request=None, **fields):
    use = {"name": "c"} | ({"request": request} if request else {})
    app = container(resources={"claims": [use]}, **fields)
    return pod(app, resourceClaims=[{"name": "c", "resourceClaimTemplateName": "t"}])


def with_claim(*requests):
    classes = [
        {
            "kind": "DeviceClass",
            "metadata": {"name": name},
            "spec": {"selectors": [{"cel": {"expression": cel}}]},
        }
        for name, cel in (("nic", 'device.driver == "dra.net"'), ("big", "device.driver == 'gpu.nvidia.com'"))
    ]
    template = {"spec": {"spec": {"devices": {"requests": list(requests)}}}}
    return Facts(Fleet.from_objects(classes), {("ResourceClaimTemplate", "team", "t"): template})


def exactly(device_class):
    return {"name": device_class, "exactly": {"deviceClassName": device_class}}


EITHER = {
    "name": "any",
    "firstAvailable": [{"deviceClassName": "nic"}, {"deviceClassName": "mig.nvidia.com"}],
}


@pytest.mark.parametrize(
    ("facts", "request_name", "enforce", "strict"),
    [
        (with_claim(exactly("gpu.nvidia.com")), None, "fix", "fix"),
        (with_claim(exactly("big")), None, "fix", "fix"),
        (with_claim(EITHER), None, "fix", "fix"),
        (with_claim(exactly("nic")), None, "warn", "deny"),
        (with_claim(exactly("nic"), exactly("big")), "nic", "warn", "deny"),
        (with_claim(exactly("unheard-of")), None, "warn", "fix"),
        (Facts(), None, "warn", "fix"),
    ],
)
def test_a_claim_is_a_gpu_by_its_device_class(facts, request_name, enforce, strict):
    sent = claiming(request_name, securityContext=PRIVILEGED)

    assert ("privileged", enforce) in Answer(sent, facts=facts).told
    assert ("privileged", strict) in Answer(sent, "strict", facts=facts).told
    assert env_of(Answer(sent, facts=facts).object) == {NVD: "void"}


def test_needs_names_claims_and_config_maps_but_never_a_secret():
    sent = claiming(envFrom=[{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}}])

    assert set(needs(Request.creating(sent, "team"), Policy())) == {
        ("ResourceClaimTemplate", "team", "t"),
        ("ConfigMap", "team", "settings"),
    }
