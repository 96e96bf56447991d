import pytest

from tests.support.fleets import GPU, discovered, gpu_node, hami_node, node, pod_asking, said

STRATEGY = "cloud.google.com/gke-gpu-sharing-strategy"
FAILS, MAYBE = "the node will fail it after scheduling", "it may get a single card"


def shared(strategy, cards=2):
    return node(
        strategy, {GPU: cards * 4}, discovered(count=cards, replicas=4, **{"sharing-strategy": strategy})
    )


def gke(strategy, cards):
    return node(
        "gke", {GPU: cards * 8}, {STRATEGY: strategy, "cloud.google.com/gke-max-shared-clients-per-gpu": "8"}
    )


def test_the_whole_message():
    assert said("gpu-sharing", pod_asking({GPU: 2}), [shared("mps")]) == (
        f'container "app": {FAILS}: it asks for nvidia.com/gpu: 2, and MPS allows only 1; '
        "ask for 1, or use nodes whose GPUs are not shared"
    )


@pytest.mark.parametrize(
    ("manifest", "nodes", "expected"),
    [
        (pod_asking({GPU: 2}), [gke("time-sharing", 1)], FAILS),
        (pod_asking({GPU: 2}), [gke("mps", 2)], FAILS),
        (pod_asking({GPU: 2}, nodeSelector={STRATEGY: "time-sharing"}), None, FAILS),
        (pod_asking({GPU: 2}), [shared("time-slicing")], MAYBE),
        (pod_asking({GPU: 2}), [shared("time-slicing"), shared("mps")], MAYBE),
        (pod_asking({f"{GPU}.shared": 2}), None, MAYBE),
    ],
)
def test_more_than_one_replica_is_warned_of(manifest, nodes, expected):
    assert expected in said("gpu-sharing", manifest, nodes)


@pytest.mark.parametrize(
    ("gpus", "nodes"),
    [
        (1, [shared("mps")]),
        (2, [shared("mps"), gpu_node()]),
        (2, [gke("mps", 1)]),
        (2, [hami_node(cards=2)]),
        (2, [shared("time-slicing", cards=1)]),  # gpu-fit says it
        (2, None),
    ],
)
def test_it_says_nothing_where_the_request_may_be_sound(gpus, nodes):
    assert said("gpu-sharing", pod_asking({GPU: gpus}), nodes) == ""


def test_gkes_sharing_is_no_new_reason_under_gpu_fit():
    assert said("gpu-fit", pod_asking({GPU: 2}), [gke("time-sharing", 1)]) == ""
