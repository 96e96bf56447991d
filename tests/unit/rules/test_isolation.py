import pytest

from tests.support import toolkit_model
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
)
from tests.support.routes import CONFIG_MAPS, ROUTES
from webhook.admission.engine.catalog import GUARDS
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import needs
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.policy.settings import Policy

FACTS = Facts(None, {("ConfigMap", "team", name): {"data": data} for name, data in CONFIG_MAPS.items()})


@pytest.mark.parametrize("mode", ["enforce", "strict"])
@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_validate_denies_what_mutate_would_have_repaired(route, mode):
    answer = Answer(route.pod, mode, facts=FACTS, validating=True)

    assert (route.rule, "warn" if getattr(route, mode) == "warn" else "deny") in answer.told
    assert answer.patch == []


def test_every_guard_has_a_route_or_a_test_below():
    below = {"image-visible-devices", "share-without-count", "node-name", "gpu-allowance"}

    assert {route.rule for route in ROUTES.values()} | below == GUARDS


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
    return Facts(
        Fleet.from_objects(classes, complete=True), {("ResourceClaimTemplate", "team", "t"): template}
    )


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
        (with_claim(exactly("nic")), None, None, "deny"),
        (with_claim(exactly("nic"), exactly("big")), "nic", None, "deny"),
        (with_claim(exactly("unheard-of")), None, "warn", "fix"),
        (Facts(), None, "warn", "fix"),
    ],
)
def test_a_claim_is_a_gpu_by_its_device_class(facts, request_name, enforce, strict):
    sent = claiming(request_name, securityContext=PRIVILEGED)

    assert dict(Answer(sent, facts=facts).told).get("privileged") == enforce
    assert ("privileged", strict) in Answer(sent, "strict", facts=facts).told
    assert env_of(Answer(sent, facts=facts).object) == {NVD: "void"}


def test_needs_names_claims_and_config_maps_but_never_a_secret():
    sent = claiming(envFrom=[{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}}])

    assert set(needs(Request.creating(sent, "team"), Policy())) == {
        ("ResourceClaimTemplate", "team", "t"),
        ("ConfigMap", "team", "settings"),
    }


@pytest.mark.parametrize(
    ("scheduler", "is_granted"), [("default-scheduler", False), ("kai-scheduler", False), ("batch", True)]
)
def test_kais_scheduler_may_have_another_name(scheduler, is_granted):
    sent = pod(container(), annotations={"gpu-memory": "2000"}, schedulerName=scheduler)

    answer = Answer(sent, policy=Policy(kai_schedulers=("batch",)))

    assert (NVD not in env_of(answer.object)) == is_granted
    assert ("runtimeClassName" in answer.object["spec"]) == is_granted
    assert any('"schedulerName: batch"' in each for each in answer.messages) != is_granted


@pytest.mark.parametrize(("labels", "is_told"), [({"kai.scheduler/queue": "a"}, False), ({}, True)])
def test_a_ray_cluster_in_kais_queue_need_not_name_the_scheduler(labels, is_told):
    template = pod(container(), annotations={"gpu-fraction": "0.5"})
    spec = {"headGroupSpec": {"template": {key: template[key] for key in ("metadata", "spec")}}}
    sent = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "r", "labels": labels}}

    assert (("annotation-grant", "warn") in Answer(sent | {"spec": spec}).told) == is_told


def test_kais_own_limit_stays_and_the_authors_goes():
    limit = "CUDA_DEVICE_MEMORY_LIMIT"
    kais = {"name": limit, "valueFrom": {"configMapKeyRef": {"name": "p-abc-0", "key": limit}}}
    sent = kai_pod()
    sent["spec"]["containers"][1]["env"] += [kais, {"name": f"{limit}_0", "value": "80000m"}]

    assert Answer(sent).object["spec"]["containers"][1]["env"] == [*KAI_ENV, kais]


@pytest.mark.parametrize(
    ("mode", "policy", "spec", "expected"),
    [
        ("strict", None, {}, "void"),
        ("enforce", Policy(), {}, "void"),
        ("enforce", None, {}, "none"),
        ("enforce", Policy(), {"runtimeClassName": "nvidia"}, "none"),
    ],
)
def test_none_stays_only_outside_strict_and_our_class(mode, policy, spec, expected):
    sent = pod(container(limits=GPU), container("side", env={NVD: "none"}), **spec)

    result = Answer(sent, mode, policy=policy).object

    side = result["spec"]["containers"][1]
    assert env_of(result, 1)[NVD] == expected
    assert toolkit_model.fails_to_start(result, side, {}) == (expected == "none")
    assert bool(toolkit_model.devices_seen(result, side, {})) == (expected == "none")


def test_a_none_that_hami_appends_under_our_class_is_voided_quietly():
    first = Answer(pod(container(limits=GPU), container("side")), policy=Policy()).object
    first["spec"]["containers"][1]["env"].append({"name": NVD, "value": "none"})

    second = Answer(first, policy=Policy())

    assert second.object["spec"]["containers"][1]["env"] == [{"name": NVD, "value": "void"}]
    assert second.told == []


@pytest.mark.parametrize(("offers", "allowed"), [(GPU, True), ({"amd.com/gpu": "1"}, False)])
def test_strict_insists_on_amds_void_only_where_there_are_amd_gpus(offers, allowed):
    from_an_older_replica = Answer(pod(container()), "strict").object
    env = from_an_older_replica["spec"]["containers"][0]["env"]
    env.remove({"name": "AMD_VISIBLE_DEVICES", "value": "void"})

    answer = Answer(from_an_older_replica, "strict", facts=cluster(node(offers=offers)), validating=True)

    assert answer.allowed == allowed


@pytest.mark.parametrize(
    ("limits", "value", "expected"),
    [(GPU, "3", "0"), ({"nvidia.com/gpu": "2"}, "2,3", "0,1"), (GPU, "all", "all")],
)
def test_no_reference_to_a_removed_variable_dangles(limits, value, expected):
    reference = f"$({NVD})"
    env = {NVD: value, "CUDA_VISIBLE_DEVICES": reference, "CARDS": f"on {reference}", "TEXT": f"${reference}"}

    result = Answer(gpu_pod(limits=limits, env=env, args=[f"--cards={reference}"])).object

    assert env_of(result) == {"CARDS": f"on {expected}", "TEXT": f"${reference}"}
    assert result["spec"]["containers"][0]["args"] == [f"--cards={expected}"]


def test_an_allocation_on_a_stored_pod_is_no_fault_in_audit():
    sent = pod(container(limits=GPU), annotations={"hami.io/vgpu-devices-allocated": "GPU-a,NVIDIA,1,0:;"})
    sent["metadata"]["uid"] = "stored"

    assert Answer(sent, "strict").allowed
    assert not Answer(sent, "strict", userInfo={"username": "tenant"}).allowed


@pytest.mark.parametrize(
    ("path", "limits", "offers", "fix"),
    [
        (
            "/dev/nvidia0",
            GPU,
            {"nvidia.com/gpu": "2"},
            "remove that volume, since a granted GPU needs no mount",
        ),
        ("/dev/nvidia0", None, GPU, 'replace that volume with "nvidia.com/gpu: 1" under resources.limits'),
        ("/dev/kfd", None, GPU, 'replace that volume with "amd.com/gpu: 1" under resources.limits'),
        ("/dev/dri", GPU, {"gpu.intel.com/xe": "1"}, 'with "gpu.intel.com/xe: 1" under resources.limits'),
        ("/", GPU, {"nvidia.com/gpu": "2"}, "the policy's isolation.hostPaths"),
        ("/dev", None, GPU, "the policy's isolation.hostPaths"),
    ],
)
def test_the_advice_on_a_host_path_fits_the_container(path, limits, offers, fix):
    app = container(limits=limits, image="cuda", volumeMounts=[{"name": "v", "mountPath": "/mnt"}])
    sent = pod(app, volumes=[{"name": "v", "hostPath": {"path": path}}])

    messages = Answer(sent, facts=cluster(node(offers=offers))).messages

    assert next(each for each in messages if each.startswith("[host-path]")).endswith(fix)
