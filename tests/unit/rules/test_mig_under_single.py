import pytest

from tests.support.builders import Answer, cluster, gpu_pod, node

OFFERS = {"nvidia.com/gpu": "7"}
SLICED = node(
    "sliced", {"nvidia.com/mig.strategy": "single", "nvidia.com/gpu.product": "A100-MIG-1g.5gb"}, OFFERS
)


@pytest.mark.parametrize(
    ("nodes", "count", "told"),
    [([SLICED], "2", [("mig-count", "warn")]), ([SLICED], "1", []), ([SLICED, node(offers=OFFERS)], "2", [])],
)
def test_several_gpus_draw_mig_count_where_they_can_only_be_slices(nodes, count, told):
    assert Answer(gpu_pod(limits={"nvidia.com/gpu": count}), facts=cluster(*nodes)).told == told
