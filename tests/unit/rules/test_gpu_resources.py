import pytest

from tests.support.builders import (
    GPU,
    NO_INJECTION,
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
from webhook.model.gpu.quantity import milli
from webhook.model.policy.settings import Policy


def asking(name, amount="1", **options):
    return Answer(gpu_pod(limits={name: amount}), **options)


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("1", 1000),
        (2, 2000),
        (0.5, 500),
        ("500m", 500),
        ("3k", 3_000_000),
        ("1Ki", 1_024_000),
        ("1e3", 10**6),
        ("-1", -1000),
        ("+.5", 500),
        ("1.", 1000),
        ("1n", 1),
        ("1E", 10**21),
        ("", None),
        ("1K", None),
        ("1 Gi", None),
        (".", None),
        ("１", None),
        ("1e999999", None),
        (True, None),
        (None, None),
        ([1], None),
        (float("nan"), None),
    ],
)
def test_quantities(text, thousandths):
    assert milli(text) == thousandths


@pytest.mark.parametrize(
    "resources", [{"limits": GPU}, {"limits": GPU, "requests": {"nvidia.com/gpu": "1000m"}}]
)
def test_limits_alone_or_equal_requests_are_fine(resources):
    assert Answer(pod(container(resources=resources))).verdict.findings == []


def test_one_answer_lists_every_fault_in_every_kind_of_container():
    answer = Answer(
        pod(
            container(resources={"requests": GPU, "limits": {"nvidia.com/gpu": "2"}}),
            container("minus", {"nvidia.com/gpu": "-1"}),
            initContainers=[
                container("fetch", resources={"requests": GPU}),
                container("side", {"nvidia.com/gpu": "1500m"}, restartPolicy="Always"),
            ],
        )
    )

    assert sorted(answer.verdict.denial.splitlines()) == [
        "4 things to change:",
        '[gpu-limit] container "app": nvidia.com/gpu has requests 1 and limits 2, which must be equal; '
        'write "nvidia.com/gpu: 2" in both, or delete it from resources.requests',
        '[gpu-limit] init container "fetch": nvidia.com/gpu is under requests but not under limits, which is '
        'where GPUs are asked for; add "nvidia.com/gpu: 1" under resources.limits',
        '[gpu-quantity] container "minus": nvidia.com/gpu is -1, but must be a whole number, zero or more; '
        'write "nvidia.com/gpu: 1"',
        '[gpu-quantity] sidecar "side": nvidia.com/gpu is 1.5, but must be a whole number, zero or more; '
        'write "nvidia.com/gpu: 2". To share one GPU, ask your administrator for time-slicing, MIG or HAMi.',
    ]
    assert answer.patch == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (name, "nvidia.com/gpu")
        for name in (
            "nvidia.com/GPU",
            "nvidia/gpu",
            "gpu",
            "GPU",
            "nvidia.com/gpus",
            "nvida.com/gpu",
            "nvidia.com/gup",
            "nvidia.io/gpu",
            "alpha.kubernetes.io/nvidia-gpu",
        )
    ]
    + [
        ("nvidia.com/gpu-mem", "nvidia.com/gpumem"),
        ("nvidia.com/gpucore", "nvidia.com/gpucores"),
        ("amd.com/GPU", "amd.com/gpu"),
        ("nvidia.com/gpu-shared", "nvidia.com/gpu.shared"),
    ],
)
def test_a_near_miss_is_denied_with_the_right_name(typed, meant):
    assert asking(typed).verdict.denial == (
        f'[gpu-name] container "app": no node offers a resource spelt "{typed}", '
        f'so the Pod would never start; write "{meant}"'
    )


@pytest.mark.parametrize(
    "name",
    [
        "nvidia.com/hostdev",
        "nvidia.com/vgpu",
        "nvidia.com/gpu0",
        "google.com/tpu",
        "rdma/hca",
        "hugepages-1Gi",
        "example.com/gpu",
        "nvidia.com/TU104GL_Tesla_T4",
    ],
)
def test_other_devices_are_left_alone(name):
    assert asking(name).told == []


def test_a_name_that_a_node_offers_is_no_typo():
    assert asking("nvidia.com/gpus", facts=cluster(node(offers={"nvidia.com/gpus": "1"}))).allowed


def test_a_count_of_zero_is_no_gpu():
    answer = Answer(gpu_pod(limits={"nvidia.com/gpu": "0"}), policy=Policy())

    assert env_of(answer.object) == {NVD: "void"}
    assert "runtimeClassName" not in answer.object["spec"]


def test_a_gpu_in_the_pods_own_resources_is_denied():
    assert Answer(pod(container(), resources={"limits": GPU})).told == [("gpu-on-pod", "deny")]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("nvidia.com/mig-1g.5g", "1g.5gb"),
        ("nvidia.com/mig-1g5gb", "1g.5gb"),
        ("nvidia.com/mig-3g.6gb", "3g.20gb"),
        ("nvidia.com/mig-1g.10gb+me", "1g.10gb.me"),
        ("nvidia.com/mig-1c.3g.20gb", "3g.20gb"),
        ("nvidia.com/MIG-2g.10GB", "2g.10gb"),
        ("mig-7g.80gb", "7g.80gb"),
        ("nvidia.com/1g.10gb", "1g.10gb"),
        ("nvidia.com/mig-1g.5g.shared", "1g.5gb.shared"),
        ("nvidia.com/mig-5g.40gb", "4g.40gb"),
    ],
)
def test_a_wrong_mig_name_is_denied_with_the_nearest(typed, meant):
    answer = asking(typed)

    assert answer.told == [("mig-profile", "deny")]
    assert f'; write "nvidia.com/mig-{meant}"' in answer.verdict.denial


@pytest.mark.parametrize("profile", ["1g.5gb", "1g.10gb.me", "1g.24gb-me", "4g.96gb.gfx", "1g.6gb.shared"])
def test_real_mig_profiles_pass(profile):
    assert asking(f"nvidia.com/mig-{profile}").told == []


def test_a_new_profile_is_valid_if_a_node_or_the_policy_has_it():
    name = "nvidia.com/mig-1g.99gb"

    assert not asking(name).allowed
    assert asking(name, facts=cluster(node(offers={name: "1"}))).told == []
    assert asking(name, policy=Policy(mig_profiles={"1g.99gb"})).allowed


def test_a_profile_that_does_not_exist_gives_way_to_one_on_offer():
    facts = cluster(node(offers={"nvidia.com/mig-2g.12gb": "1"}))

    assert 'write "nvidia.com/mig-2g.12gb"' in asking("nvidia.com/mig-3g.6gb", facts=facts).verdict.denial


@pytest.mark.parametrize(
    ("settings", "strategy", "severity"),
    [
        ({"mig_strategy": "none"}, "mixed", "deny"),
        ({}, "single", "deny"),
        ({"autoscaler": True}, "single", "warn"),
    ],
)
def test_mig_names_need_the_mixed_strategy(settings, strategy, severity):
    facts = cluster(node(labels={"nvidia.com/mig.strategy": strategy}))

    answer = asking("nvidia.com/mig-1g.5gb", facts=facts, policy=Policy(**NO_INJECTION, **settings))

    assert answer.told == [("mig-strategy", severity)]
    assert answer.messages[0].endswith('ask for "nvidia.com/gpu" instead')


def test_two_mig_devices_draw_a_warning():
    assert asking("nvidia.com/mig-1g.5gb", "2").told == [("mig-count", "warn")]


@pytest.mark.parametrize(
    ("amount", "mebibytes"), [("3G", 3000), ("3000M", 3000), ("3Gi", 3072), ("512Mi", 512), (2**31, 2048)]
)
def test_gpumem_with_a_unit_is_denied_with_the_number(amount, mebibytes):
    assert asking("nvidia.com/gpumem", amount).verdict.denial.endswith(
        f'write "nvidia.com/gpumem: {mebibytes}"'
    )


@pytest.mark.parametrize(
    ("name", "highest"), [("gpumem", 999_999), ("gpumem-percentage", 100), ("gpucores", 100), ("priority", 1)]
)
def test_hami_ranges(name, highest):
    allowed = [asking(f"nvidia.com/{name}", amount).allowed for amount in (-1, 0, highest, highest + 1)]

    assert allowed == [False, True, True, False]


def test_memory_given_both_ways_draws_a_warning():
    both = {"nvidia.com/gpumem": "3k", "nvidia.com/gpumem-percentage": "50"}

    assert Answer(gpu_pod(limits=both)).told == [("hami-memory-twice", "warn")]


@pytest.mark.parametrize(
    "name",
    [
        "nvidia.com/gpumem",
        "nvidia.com/gpucores",
        "nvidia.com/gpu.shared",
        "volcano.sh/vgpu-number",
        "volcano.sh/gpu-memory",
        "aliyun.com/gpu-mem",
    ],
)
def test_every_nvidia_grant_makes_a_gpu_container(name):
    answer = Answer(gpu_pod(limits={name: "1"}, securityContext=PRIVILEGED))

    assert answer.told == [("privileged", "fix")]
    assert env_of(answer.object) == {}


@pytest.mark.parametrize("name", ["amd.com/gpu", "amd.com/cpx_nps4", "gpu.intel.com/i915"])
def test_other_vendors_get_void_and_no_nvidia_placement(name):
    answer = Answer(gpu_pod(limits={name: "1"}, securityContext=PRIVILEGED), policy=Policy())

    assert answer.object["spec"] == gpu_pod(limits={name: "1"}, securityContext={}, env={NVD: "void"})["spec"]


def test_the_policy_can_add_a_name(policy_from):
    policy = policy_from("resources: [{name: example.com/a100}]")

    assert env_of(asking("example.com/a100").object) == {NVD: "void"}
    assert env_of(asking("example.com/a100", policy=policy).object) == {}
