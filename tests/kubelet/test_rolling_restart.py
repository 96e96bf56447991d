"""The readiness probe and the drain keep a replica answering at all times."""

from tests.kubelet.guest import PATIENCE
from tests.kubelet.workloads import ONE_GPU, container, idle_pod
from webhook.tools.demo.processes import wait_until


def test_a_gpu_pod_is_admitted_throughout_a_rolling_restart(plane, release, namespace):
    name = namespace("rolling", "enforce").name
    before = {each["metadata"]["name"] for each in release.pods_of("ReplicaSet")}
    refusals = []

    def is_replaced():
        answer = plane.api.submit(idle_pod("app", container(resources=ONE_GPU)), name, dry_run=True)
        if not answer.ok:
            refusals.append(answer.message)
        return before.isdisjoint(each["metadata"]["name"] for each in release.pods())

    release.kubectl("rollout", "restart", "deployment")
    wait_until(is_replaced, "the old replicas to go", PATIENCE)

    assert refusals == []
