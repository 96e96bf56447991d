import pytest

from tests.support.fleets import device_class, gpu_node, pod_asking, quota, said

SERVED = "example.com/big-gpu"


@pytest.mark.parametrize(("driver", "warned"), [("gpu.nvidia.com", True), ("dra.net", False)])
def test_a_name_that_only_a_device_class_serves_is_charged_if_it_is_a_gpus(driver, warned):
    serving = device_class("big")
    selectors = [{"cel": {"expression": f"device.driver == '{driver}'"}}]
    serving["spec"] = {"selectors": selectors, "extendedResourceName": SERVED}

    told = said(
        "gpu-quota", pod_asking({SERVED: 2}), [gpu_node(), serving, quota({f"requests.{SERVED}": "1"})]
    )

    assert (f"it asks for {SERVED}: 2, and ResourceQuota gpus allows 1" in told) == warned
