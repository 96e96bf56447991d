"""The real kube-scheduler decides whether our answers are right.

GPU_WARDEN_ORACLE_PAIRS=500 gives the long run; add -s to see its tally.
"""

import os
from collections import Counter
from random import Random

import pytest

from tests.support.fleets import node, pod_asking
from tests.support.suggestions import ZONED_CLASS, follow, random_fleet, random_pod
from webhook.tools.demo.processes import wait_until

PAIRS = int(os.environ.get("GPU_WARDEN_ORACLE_PAIRS", "60"))
PODS_PER_FLEET = 5
CANNOT_FIT = "[gpu-fit] no node can run this Pod"


class Oracle:
    def __init__(self, plane, set_nodes, guarded, plain):
        self.api, self._set_nodes, self.guarded, self.plain = plane.api, set_nodes, guarded, plain
        self._nodes, self._round = None, 0

    def use(self, nodes):
        """Returns once the webhook and the scheduler have both seen these nodes."""
        if nodes == self._nodes:
            return
        self._nodes, self._round = nodes, self._round + 1
        resource = f"example.com/round-{self._round}"
        self._set_nodes([*nodes, node("last", {resource: 1})])
        assert self.schedules(self.api.create(pod_asking({resource: 1}), self.plain), expected=True)

    def schedules(self, created, expected):
        """A scheduler that has yet to see the last Pod go may refuse, so it gets time to retry."""
        path = self.api.path_of(created)

        def outcome():
            stored = self.api.get(path)
            if stored["spec"].get("nodeName"):
                return "scheduled"
            reasons = [each.get("reason") for each in stored["status"].get("conditions", [])]
            return "refused" if reasons and not expected else None

        try:
            return wait_until(outcome, f"the scheduler to place {created['spec']}", 30) == "scheduled"
        finally:
            self.api.delete(path)


@pytest.fixture
def oracle(plane, scheduler, webhook, fleet, namespace):
    plane.api.create(ZONED_CLASS)
    yield Oracle(plane, fleet, namespace(), namespace(None))
    plane.api.delete(plane.api.path_of(ZONED_CLASS))


def submit(oracle, manifest):
    answer = oracle.api.submit(manifest, oracle.guarded)
    return answer.json(), next((each for each in answer.warnings if each.startswith("[gpu-fit]")), "")


@pytest.mark.timeout(300 + 3 * PAIRS)
def test_we_say_cannot_fit_exactly_when_the_scheduler_does_and_our_changes_get_scheduled(oracle):
    tally = Counter()
    for seed in range(PAIRS):
        nodes = random_fleet(Random(f"fleet {seed // PODS_PER_FLEET}"))
        manifest = random_pod(Random(f"pod {seed}"))
        oracle.use(nodes)

        created, warning = submit(oracle, manifest)

        fits = not warning.startswith(CANNOT_FIT)
        assert oracle.schedules(created, fits) == fits, (seed, warning)
        tally["fit" if fits else "cannot fit"] += 1
        if not fits:
            untouched = oracle.api.create(manifest, oracle.plain)
            assert not oracle.schedules(untouched, False), f"seed {seed}: an injection took a node away"
        if not warning or "which no node offers" in warning:
            continue

        changed, changed_nodes = follow(warning, manifest, nodes)
        oracle.use(changed_nodes)
        created, again = submit(oracle, changed)

        assert not again, (seed, warning, again)
        assert oracle.schedules(created, True)
        tally["changes scheduled"] += 1
    print(dict(tally))
    assert min(tally[each] for each in ("fit", "cannot fit", "changes scheduled")) >= PAIRS // 5
