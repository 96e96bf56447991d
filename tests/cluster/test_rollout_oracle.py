"""The real controllers, scheduler and quota admission decide whether rollout-fit and gpu-quota are right.

GPU_WARDEN_ORACLE_ROLLOUTS=90 gives the long run; add -s to see its tally.
"""

import os
import re
import time
from collections import Counter
from random import Random

import pytest
import yaml

from tests.support.fleets import GPU, deployment, gpu_node, pod_asking, quota, with_spec
from webhook.tools.demo.processes import wait_until

CASES = int(os.environ.get("GPU_WARDEN_ORACLE_ROLLOUTS", "10"))
BATCH = 30
QUIET_SECONDS = 1.5
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


class Case:
    """One Deployment, with a namespace and nodes of its own."""

    def __init__(self, seed, api, namespace):
        random = self.random = Random(f"rollout {seed}")
        self.seed, self.api, self.namespace = seed, api, namespace
        replicas, gpus = random.randint(1, 5), random.choice([1, 1, 2])
        own = {"case": str(seed)}
        copies = [0, 0]
        for _ in range(replicas + random.choice([0, 0, 1])):
            copies[random.randrange(2)] += 1
        counts = [each * gpus + random.randrange(gpus) for each in copies]
        self.nodes = [gpu_node(f"case-{seed}-{at}", count, own) for at, count in enumerate(counts)]
        key = random.choice([f"requests.{GPU}"] * 5 + [f"limits.{GPU}"])
        self.quota = quota({key: str(max(replicas * gpus + random.choice([-3, -1, 0, 1, 2, 9]), 0))})
        del self.quota["metadata"]["namespace"]
        surge, unavailable = random.choice([(1, 0), (0, 1), ("50%", "10%"), (0, "10%"), (2, "50%")])
        rolling = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
        strategy = random.choice([{}, {}, rolling, rolling, rolling, {"type": "Recreate"}])
        template = pod_asking({GPU: gpus}, nodeSelector=own, terminationGracePeriodSeconds=0)
        self.manifest = with_spec(deployment(replicas, template), strategy=strategy)
        self.path = api.path_of(self.manifest, namespace)

    def __repr__(self):
        return f"seed {self.seed}: {self.api.get(self.path)['status']}"

    def change(self, **spec):
        answer = self.api.request(
            "PATCH", self.path, {"spec": spec}, "application/strategic-merge-patch+json"
        )
        assert answer.ok, answer.message
        return answer.warnings

    def retry_now(self):
        """A ReplicaSet that was refused a Pod backs off for minutes, and does not watch the quota."""
        touched = {"metadata": {"annotations": {"retry": str(time.monotonic())}}}
        path = f"/apis/apps/v1/namespaces/{self.namespace}/replicasets"
        for each in self.api.get(path)["items"]:
            self.api.patch(f"{path}/{each['metadata']['name']}", touched)

    def follow_quota_advice(self, warning):
        if (fewer := re.search(r"set replicas: (\d+)", warning)) and self.random.random() < 0.5:
            self.change(replicas=int(fewer[1]))
            return
        key, amount = re.search(r"raise (\S+) to (\d+)", warning).groups()
        self.api.patch(self.api.path_of(self.quota, self.namespace), {"spec": {"hard": {key: amount}}})


def told(rule, warnings):
    return next((each for each in warnings if each.startswith(f"[{rule}]")), "")


def is_complete(stored):
    status, wanted = stored["status"], stored["spec"]["replicas"]
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")}
    return status.get("observedGeneration") == stored["metadata"]["generation"] and counts == {wanted}


def settle(api, cases, stalling):
    """Plays the kubelet until the others are complete and nothing moves. Those `stalling` must not be."""
    last, since = None, time.monotonic()

    def quiet():
        nonlocal last, since
        for each in api.get("/api/v1/pods?fieldSelector=spec.nodeName!=,status.phase=Pending")["items"]:
            path = (
                f"/api/v1/namespaces/{each['metadata']['namespace']}/pods/{each['metadata']['name']}/status"
            )
            api.request("PATCH", path, READY, "application/merge-patch+json")
        stored = {
            each["metadata"]["namespace"]: each for each in api.get("/apis/apps/v1/deployments")["items"]
        }
        if stored != last:
            last, since = stored, time.monotonic()
        waiting = [case for case in cases if not is_complete(stored[case.namespace])]
        assert set(stalling) <= set(waiting), "a warning was false"
        if time.monotonic() - since > QUIET_SECONDS:
            for case in set(waiting) - set(stalling):
                case.retry_now()
        return set(waiting) == set(stalling) and time.monotonic() - since > QUIET_SECONDS * bool(stalling)

    try:
        wait_until(quiet, "every Deployment that drew no warning to be complete", 120)
    except Exception as error:
        raise AssertionError([case for case in cases if not is_complete(last[case.namespace])]) from error


def add_quotas(api, cases):
    for case in cases:
        api.create(case.quota, case.namespace)
    for case in cases:
        path = api.path_of(case.quota, case.namespace)
        wait_until(lambda path=path: api.get(path)["status"].get("hard"), "the quota to be in force")


def run_batch(api, cases):
    created = {case: api.submit(case.manifest, case.namespace).warnings for case in cases}
    over_quota = {case: warning for case in cases if (warning := told("gpu-quota", created[case]))}
    settle(api, cases, over_quota)
    for case, warning in over_quota.items():
        case.follow_quota_advice(warning)
    settle(api, cases, [])

    template = {"spec": {"containers": [{"name": "app", "image": "example.com/app:2"}]}}
    stalling = {
        case: warning for case in cases if (warning := told("rollout-fit", case.change(template=template)))
    }
    for case in set(cases) - set(over_quota):
        assert bool(told("rollout-fit", created[case])) == (case in stalling), case
    settle(api, cases, stalling)
    for case, warning in stalling.items():
        assert case.change(**yaml.safe_load(warning.partition("; set ")[2])) == []
    settle(api, cases, [])
    return {"over quota": len(over_quota), "stalled": len(stalling), "finished": len(cases) - len(stalling)}


@pytest.mark.timeout(300 + 15 * CASES)
@pytest.mark.usefixtures("controllers", "scheduler", "webhook")
def test_we_warn_exactly_when_the_controller_stalls_and_each_suggestion_cures_it(plane, fleet, namespace):
    tally = Counter()
    for first in range(0, CASES, BATCH):
        cases = [Case(seed, plane.api, namespace()) for seed in range(CASES)[first : first + BATCH]]
        add_quotas(plane.api, cases)
        fleet([node for case in cases for node in case.nodes])

        tally.update(run_batch(plane.api, cases))

        for case in cases:
            plane.api.delete(case.path)
    print(dict(tally))
    assert min(tally.values()) >= CASES // 10
