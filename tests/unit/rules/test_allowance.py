import pytest

from tests.support.builders import Answer
from tests.support.fleets import (
    GPU,
    affinity,
    claim_template,
    claiming_pod,
    deployment,
    device_class,
    discovered,
    hami_node,
    judged,
    mig_node,
    node,
    node_pool,
    pod_asking,
    resource_slice,
    said,
)
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.allowed import is_allowed
from webhook.analysis.fleet.selectors import required_terms
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.policy.settings import Allowance, Policy

PRODUCT = "nvidia.com/gpu.product"
GKE = "cloud.google.com/gke-accelerator"
KARPENTER = "karpenter.k8s.aws/instance-gpu-name"
T4 = node("t4", {GPU: 2}, discovered("Tesla-T4", count=2))
H100 = node("h100", {GPU: 8}, discovered("NVIDIA-H100-80GB-HBM3", count=8))
ONLY_T4 = 'namespace "team" may use only T4'


def allowing(*models):
    return {"allowances": (Allowance(("team",), models),)}


def terms(manifest, objects, *models, **policy):
    verdict, admitted = judged(manifest, objects, **allowing(*models), **policy)
    assert verdict.allowed, verdict.denial
    assert judged(admitted, objects, **allowing(*models), **policy)[0].patch == []
    return [list(map(str, term)) for term in required_terms(admitted["spec"])]


@pytest.mark.parametrize(
    ("product", "model", "expected"),
    [
        ("NVIDIA-L4", "l4", True),
        ("NVIDIA-L40S", "L4", False),
        ("NVIDIA-A10G", "A10", False),
        ("Tesla-T4-SHARED", "T4", True),
        ("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", "A100", True),
        ("NVIDIA-A100-SXM4-80GB", "A100 SXM4 80GB", True),
        ("NVIDIA-A100-SXM4-40GB", "A100-SXM4-80GB", False),
        ("Tesla T4, NVIDIA H100", "T4", False),
        ("", "T4", False),
    ],
)
def test_a_model_is_matched_as_whole_words(product, model, expected):
    assert is_allowed(product, (model,)) == expected


def test_the_last_entry_wins_and_a_star_restricts_nothing(policy_from):
    policy = policy_from(
        "allowances: [{namespaces: ['*'], models: [T4]}, {namespaces: [lab-*], models: [L4, '*']},"
        " {namespaces: [lab-9], models: []}]"
    )

    assert [policy.models_for(name) for name in ("a", "lab-1", "lab-9")] == [("T4",), None, ()]


def test_each_term_is_steered_and_one_that_matches_nothing_is_not_revived():
    written = affinity(["zone DoesNotExist"], [], [f"{PRODUCT} In Tesla-T4"])

    assert terms(pod_asking(affinity=written), [T4, H100], "T4") == [
        ["zone DoesNotExist", f"{PRODUCT} In Tesla-T4"],
        [f"{PRODUCT} In Tesla-T4"],
    ]


def test_every_kind_of_label_gives_a_term():
    objects = [T4, H100, node("gke", {GPU: 1}, {GKE: "nvidia-l4"}), hami_node("hami"), node("bare", {GPU: 1})]
    objects.append(node_pool(f"{KARPENTER} In l4,l40s,t4"))

    assert terms(pod_asking(), objects, "T4", "L4") == [
        [f"{GKE} In nvidia-l4"],
        [f"{KARPENTER} In l4,t4"],
        [f"{PRODUCT} In Tesla-T4"],
        ["kubernetes.io/hostname In hami"],
    ]


def test_a_pool_at_zero_counts():
    pool = {"metadata": {"name": "l4", "labels": {GKE: "nvidia-l4"}}, "status": {"allocatable": {GPU: "1"}}}

    assert terms(pod_asking(), [H100], "L4", pools=(pool,)) == [[f"{GKE} In nvidia-l4"]]


def test_a_mig_device_goes_by_its_card_and_a_share_by_its_cards():
    assert terms(pod_asking({"nvidia.com/mig-1g.6gb": 1}), [mig_node(), H100], "A30") == [
        [f"{PRODUCT} In NVIDIA-A30"]
    ]
    assert terms(pod_asking({"nvidia.com/gpumem": 100}), [hami_node(), T4], "T4") == [
        ["kubernetes.io/hostname In hami"]
    ]


def test_a_node_whose_label_tells_of_only_one_of_its_models_is_left_out():
    mixed = hami_node("mixed", type="NVIDIA H100")
    mixed["metadata"]["labels"][PRODUCT] = "Tesla-T4"

    assert terms(pod_asking(nodeSelector={PRODUCT: "Tesla-T4"}), [T4, mixed], "T4") == [
        [f"{PRODUCT} In Tesla-T4", "metadata.name NotIn mixed"]
    ]


@pytest.mark.parametrize(
    ("manifest", "objects", "rest"),
    [
        (
            pod_asking(nodeSelector={PRODUCT: "NVIDIA-H200"}),
            [T4, H100],
            "it selects NVIDIA-H200; select one of those models, or none",
        ),
        (
            pod_asking(nodeName="h100"),
            [T4, H100],
            "nodeName puts it on h100, which is not known to have such a GPU; remove nodeName",
        ),
        (
            pod_asking({GPU: 4}),
            [T4, H100],
            "it fits only nodes with other GPUs; change its size, selectors or tolerations to suit those "
            "nodes, or ask your administrator",
        ),
        *(
            (
                pod_asking({resource: 1}),
                [H100, node("bare", {resource: 1})],
                f"no node or pool is known to have such a GPU for {resource}; ask your administrator for "
                "such a node, or for a wider allowance",
            )
            for resource in (GPU, "nvidia.com/a100")
        ),
    ],
)
def test_a_denial_names_the_models_and_is_told_once(manifest, objects, rest):
    verdict, _ = judged(manifest, objects, **allowing("T4"))

    assert verdict.denial == f"[gpu-allowance] {ONLY_T4}, and {rest}"


def test_a_cordon_or_an_autoscaler_denies_nothing():
    cordoned = node("t4", {GPU: 2}, discovered("Tesla-T4", count=2), unschedulable=True)

    assert terms(pod_asking(), [cordoned, H100], "T4")
    assert terms(pod_asking({GPU: 4}), [T4, H100], "T4", autoscaler=True)


def test_fit_counts_and_advises_among_the_allowed_nodes():
    assert "only 2 of 3 replicas" in said("replica-fit", deployment(3), [T4, H100], **allowing("T4"))
    assert "the most on any allowed GPU node is 2; set nvidia.com/gpu to 2" in said(
        "gpu-fit", pod_asking({GPU: 16}), [T4, H100], **allowing("T4")
    )


def claimed(mode, *objects, models=("L4",)):
    fleet = Fleet.from_objects([node("dra"), node("other"), device_class(), *objects], complete=True)
    template = claim_template({"deviceClassName": "gpu.nvidia.com"})
    facts = Facts(fleet, {("ResourceClaimTemplate", "team", "gpus"): template if objects else None})
    return Answer(claiming_pod(), mode, policy=Policy(**allowing(*models)), facts=facts)


def test_a_claim_is_judged_by_the_products_in_the_slices():
    steered = claimed("strict", resource_slice("dra", 1)).object

    assert list(map(str, *required_terms(steered["spec"]))) == ["kubernetes.io/hostname In dra"]
    assert claimed("enforce", resource_slice("dra", 1), models=("T4",)).told == [("gpu-allowance", "deny")]


@pytest.mark.parametrize(("mode", "severity"), [("enforce", "warn"), ("strict", "deny")])
def test_a_claim_that_cannot_be_judged(mode, severity):
    assert claimed(mode).told == [("gpu-allowance", severity)]


def test_only_warn_mode_tells_of_the_steering():
    options = {"policy": Policy(**allowing("T4")), "facts": Facts(Fleet.from_objects([T4, H100]))}

    assert Answer(pod_asking(), **options).messages == []
    assert Answer(pod_asking(), "warn", **options).verdict.told == [
        f"[gpu-allowance] {ONLY_T4}; enforce would add a node affinity for them"
    ]


def test_with_no_nodes_check_judges_only_a_named_model_and_a_cluster_denies():
    assert said("gpu-allowance", pod_asking(), None, **allowing("T4")) == ""
    assert "it selects H100" in said(
        "gpu-allowance", pod_asking(nodeSelector={GKE: "H100"}), None, **allowing("T4")
    )
    assert "no node or pool" in said("gpu-allowance", pod_asking(), Facts(is_live=True), **allowing("T4"))


def test_an_empty_list_allows_no_gpu_and_leaves_other_pods_alone():
    assert said("gpu-allowance", pod_asking(), [T4], **allowing()).startswith(
        'namespace "team" may use no GPU; '
    )
    assert said("gpu-allowance", pod_asking({"cpu": 1}), [T4], **allowing()) == ""
