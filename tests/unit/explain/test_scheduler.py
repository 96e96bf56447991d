import pytest

from webhook.tools.explain.scheduler import by_tally

GPU, RDMA = "nvidia.com/gpu", "example.com/rdma"
PREEMPTION = " preemption: 0/4 nodes are available: 4 No preemption victims found for incoming pod."


@pytest.mark.parametrize(
    ("tally", "cause"),
    [
        (f"1 Insufficient cpu, 4 Insufficient {GPU}", f"enough free {GPU}"),
        (f"2 Insufficient cpu, 3 Insufficient {GPU}", "Insufficient cpu"),
        (f"2 Insufficient {GPU}, 4 Insufficient {RDMA}", f"enough free {RDMA}"),
        (f"3 Insufficient {GPU}, 1 node(s) had untolerated taint {{{GPU}: present}}", f"{{{GPU}: present}}"),
        (f"3 Insufficient {GPU}, 1 node(s) had untolerated taint(s)", f"enough free {GPU}"),
        (f"3 Insufficient {GPU}, 1 node(s) had volume node affinity conflict", "affinity conflict"),
        (
            "1 node(s) had untolerated taint(s), 3 node(s) didn't match Pod's node affinity/selector",
            "selector",
        ),
        ('persistentvolumeclaim "a.b" not found', '"a.b" not found'),
    ],
)
def test_the_refusal_of_the_node_that_came_closest_is_chosen(tally, cause):
    assert by_tally(f"0/4 nodes are available: {tally}.{PREEMPTION}", [GPU, RDMA]).cause.endswith(cause)


@pytest.mark.parametrize("message", ["", "no nodes available to schedule pods", "pod group is not ready"])
def test_another_kind_of_message_gives_no_answer(message):
    assert by_tally(message, [GPU]) is None
