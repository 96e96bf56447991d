"""What is injected: by default, by the cluster and by the policy."""

import pytest

from tests.support.fleets import (
    GPU,
    NVIDIA_CLASS,
    PRESENT,
    affinity,
    gpu_node,
    hami_node,
    judged,
    node,
    pod_asking,
    with_handlers,
)
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.injection import class_obstacle
from webhook.model.policy.settings import Policy

STANDARD = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}
TAINTED = gpu_node(taints=[f"{GPU}=present:NoSchedule"])
AUTOSCALER = {"kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status"}}


def placed(manifest, objects, **policy):
    """Class, selector and tolerations, after checking that a second pass would leave them."""
    first = judged(manifest, objects, **policy)[1]
    assert judged(first, objects, **policy)[1]["spec"] == first["spec"]
    return tuple(map(first["spec"].get, ("runtimeClassName", "nodeSelector", "tolerations")))


def test_with_no_cluster_the_defaults_apply():
    assert placed(pod_asking(), None) == ("nvidia", PRESENT, None)


def test_a_cluster_that_has_not_answered_never_gets_the_defaults():
    unknown = Facts(is_live=True)

    assert placed(pod_asking(), unknown) == (None, None, None)
    assert placed(pod_asking(), unknown, runtime_class="nvidia", node_selector={"a": "b"}) == (
        None,
        {"a": "b"},
        None,
    )


@pytest.mark.parametrize("limits", [{"cpu": 1}, {GPU: 0}, {"amd.com/gpu": 1}])
def test_only_nvidia_gpu_pods_are_touched(limits):
    assert placed(pod_asking(limits), [TAINTED, NVIDIA_CLASS]) == (None, None, None)


def test_each_can_be_off():
    off = {"runtime_class": "", "node_selector": {}, "tolerate_gpu_taint": False}

    assert placed(pod_asking(), [TAINTED, NVIDIA_CLASS]) == ("nvidia", PRESENT, [STANDARD])
    assert placed(pod_asking(), [TAINTED, NVIDIA_CLASS], **off) == (None, None, None)


def test_a_class_that_does_not_exist_is_never_injected():
    assert placed(pod_asking(), [gpu_node()])[0] is None
    assert placed(pod_asking(), [gpu_node(), NVIDIA_CLASS], runtime_class="nvidia-cdi")[0] is None


def test_a_nodes_file_implies_the_class_only_with_the_gpu_operator():
    assert placed(pod_asking(), Facts(Fleet.from_objects([gpu_node()])))[0] == "nvidia"
    assert placed(pod_asking(), Facts(Fleet.from_objects([hami_node()])))[0] is None


@pytest.mark.parametrize(
    "label",
    [
        PRESENT,
        {"com.docker.ucp.gpu.nvidia": "true"},
        {"gpu": "on"},
        {"accelerator": "nvidia"},
        {"cloud.google.com/gke-accelerator": "nvidia-l4"},
    ],
)
def test_the_selector_is_a_label_that_the_gpu_nodes_carry(label):
    assert (
        placed(pod_asking(), [node("cpu"), node("a", {GPU: 1}, label), node("b", {GPU: 4}, label)])[1]
        == label
    )


@pytest.mark.parametrize(
    "objects",
    [
        [gpu_node(), node("unlabelled", {GPU: 1})],
        [gpu_node(), gpu_node("opted-out", labels={f"{GPU}.present": "false"})],
        [node(model, {GPU: 1}, {"cloud.google.com/gke-accelerator": model}) for model in ("l4", "t4")],
        [
            gpu_node(),
            {"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {"extendedResourceName": GPU}},
        ],
    ],
)
def test_no_selector_takes_a_node_away(objects):
    assert placed(pod_asking(), objects)[1] is None


@pytest.mark.parametrize(
    ("objects", "policy"),
    [
        ([node("cpu", labels=PRESENT)], {}),
        ([gpu_node(), AUTOSCALER], {}),
        ([gpu_node(), node("cpu", labels={"karpenter.sh/nodepool": "default"})], {}),
        ([gpu_node(), node("cpu", taints=["ToBeDeletedByClusterAutoscaler=1:NoSchedule"])], {}),
        ([gpu_node()], {"autoscaler": True}),
        ([gpu_node()], {"pools": (node("pool", {GPU: 8}),)}),
    ],
)
def test_where_a_pool_may_scale_from_zero_only_the_policy_names_a_selector(objects, policy):
    assert placed(pod_asking(), objects, **policy)[1] is None
    assert placed(pod_asking(), objects, node_selector={"pool": "gpu"}, **policy)[1] == {"pool": "gpu"}


def test_the_policy_can_say_that_there_is_no_autoscaler():
    assert placed(pod_asking(), [gpu_node(), AUTOSCALER], autoscaler=False)[1] == PRESENT


@pytest.mark.parametrize("objects", [None, [gpu_node(), NVIDIA_CLASS]])
def test_the_authors_choices_stay(objects):
    assert placed(pod_asking(runtimeClassName="kata"), objects)[0] == "kata"
    assert placed(pod_asking(nodeSelector={"zone": "a"}), objects)[1] == {"zone": "a", **PRESENT}
    assert placed(pod_asking(nodeSelector={f"{GPU}.present": "no"}), objects)[1] == {f"{GPU}.present": "no"}
    assert placed(pod_asking(affinity=affinity([f"{GPU}.present DoesNotExist"])), objects)[1] is None
    assert placed(pod_asking(nodeName="gpu"), objects)[1] is None


def test_the_policys_selector_yields_where_it_would_leave_the_author_no_node():
    nodes = [gpu_node("a", labels={"zone": "a", "pool": "gpu"}), gpu_node("b", labels={"zone": "b"})]
    policy = {"node_selector": {"pool": "gpu"}}

    assert placed(pod_asking(nodeSelector={"zone": "a"}), nodes, **policy)[1] == {"zone": "a", "pool": "gpu"}
    assert placed(pod_asking(nodeSelector={"zone": "b"}), nodes, **policy)[1] == {"zone": "b"}


def test_a_class_with_a_selector_of_its_own_takes_no_node_away():
    zoned = {**NVIDIA_CLASS, "scheduling": {"nodeSelector": {"zone": "a"}}}
    a, b = (gpu_node(zone, labels={"zone": zone}) for zone in "ab")

    assert placed(pod_asking(), [a, zoned])[0] == "nvidia"
    assert placed(pod_asking(), [a, b, zoned])[0] is None
    assert placed(pod_asking(), [a, b, zoned], node_selector={"kubernetes.io/hostname": "a"})[0] == "nvidia"
    assert placed(pod_asking(nodeSelector={"zone": "b"}), [a, b, zoned], runtime_class="nvidia")[0] is None


def test_only_the_standard_taint_is_tolerated():
    assert placed(pod_asking(), [gpu_node(taints=["sku=gpu:NoSchedule", f"{GPU}:NoExecute"])])[2] is None
    assert placed(pod_asking(), [node("cpu"), AUTOSCALER])[2] == [STANDARD]


@pytest.mark.parametrize("own", [{"operator": "Exists"}, {"key": GPU, "value": "reserved"}])
def test_the_authors_toleration_for_that_taint_stands(own):
    assert placed(pod_asking(tolerations=[own]), [TAINTED])[2] == [own]


def test_the_policys_tolerations_are_added_once_after_the_authors():
    own, listed = {"key": "spot", "operator": "Exists"}, {"key": "sku", "value": "gpu"}

    assert placed(pod_asking(tolerations=[own]), [TAINTED], tolerations=(listed, STANDARD))[2] == [
        own,
        listed,
        STANDARD,
    ]


WITH_HANDLER = with_handlers(gpu_node("with"), "runc", "nvidia")
WITHOUT_HANDLER = with_handlers(gpu_node("without"), "crun", "")


@pytest.mark.parametrize(
    ("nodes", "selector", "expected"),
    [
        ([WITHOUT_HANDLER], {}, None),
        ([WITH_HANDLER, WITHOUT_HANDLER], {}, None),
        ([WITH_HANDLER, WITHOUT_HANDLER], {"kubernetes.io/hostname": "with"}, "nvidia"),
        ([WITH_HANDLER, with_handlers(node("cpu"), "runc")], {}, "nvidia"),
        ([with_handlers(gpu_node("lists-none"))], {}, "nvidia"),
    ],
)
@pytest.mark.parametrize("policy", [{}, {"runtime_class": "nvidia"}])
def test_no_class_is_injected_whose_handler_a_usable_node_lacks(nodes, selector, expected, policy):
    assert placed(pod_asking(nodeSelector=selector), [*nodes, NVIDIA_CLASS], **policy)[0] == expected


def test_the_administrator_hears_why_no_class_is_injected():
    def obstacle(*objects, **policy):
        return class_obstacle(Fleet.from_objects(objects, complete=True).with_policy(Policy(**policy)))

    assert "there is none named nvidia" in obstacle(gpu_node())
    assert "node without could run, as it lacks the handler nvidia" in obstacle(WITHOUT_HANDLER, NVIDIA_CLASS)
    assert obstacle(WITH_HANDLER, NVIDIA_CLASS) == obstacle(node("cpu")) == ""
    assert obstacle(gpu_node(), runtime_class="") == ""


def test_placement_is_routine_and_draws_no_warning():
    verdict, _ = judged(pod_asking(), [TAINTED, NVIDIA_CLASS])

    assert {each.rule for each in verdict.findings} >= {"runtime-class", "node-selector", "tolerations"}
    assert verdict.told == []
