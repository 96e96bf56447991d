"""The agent's readings of a simulated node, on a clock that the test moves."""

import asyncio
import uuid

import pytest

from tests.support import builders
from tests.support.gpu_node import GpuNode, running_status
from webhook.agent.events import Announcer
from webhook.agent.grants import uuids_in_slice
from webhook.agent.history import History, node_report
from webhook.agent.metrics import AgentMetrics
from webhook.agent.pods import read_local_pod
from webhook.agent.reading import NodeReader
from webhook.model.policy.settings import Policy

START = 1_800_000_000  # 2027-01-15T08:00:00Z


class Bench:
    """Readings are 10 s apart, and a grant is idle after 60."""

    def __init__(self, node, policy=None, **reader_options):
        self.node = node
        self.policy = policy or Policy()
        self.pods = []
        self.slices = []
        self.events = []
        self.refusal = None
        self.now = START
        self.metrics = AgentMetrics("own")
        self.runner = asyncio.Runner()
        self._reader = NodeReader([node.root / "var/lib/kubelet"], node.proc, self.policy, **reader_options)
        self._history = History(idle_after=60)
        self._announcer = Announcer(self, "own", self.policy)

    async def request(self, method, path, event, timeout):
        if self.refusal:
            raise self.refusal
        self.events.append(event)

    def pod(self, name, *resources, app=None, namespace="team", metadata=None, others=(), **spec):
        """A running Pod, to which the kubelet gave `resources`."""
        raw = builders.pod(builders.container(**app or {}), *others, name=name, nodeName="own", **spec)
        raw["metadata"] |= {"namespace": namespace, "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, name))}
        raw["metadata"] |= metadata or {}
        raw["status"] = running_status(raw)
        self.pods.append(raw)
        self.node.kubelet.grant(raw, *resources)
        return raw

    def read(self, times=2):
        for _ in range(times):
            self.runner.run(self._step())
            self.now += 10
        return self.states

    async def _step(self):
        pods = [read_local_pod(each, self.policy) for each in self.pods]
        reading = await self._reader.read(pods, map(uuids_in_slice, self.slices))
        observations = self._history.add(reading.observations, self.now)
        self.report = node_report(observations, "")
        self.metrics.update(observations, reading.activity if reading.compared else None, self.now)
        await self._announcer.announce(observations, self.now)

    @property
    def states(self):
        names = {each["metadata"]["uid"]: each["metadata"]["name"] for each in self.pods}
        return {names[uid]: use.state for uid, use in self.report.pods.items()}

    @property
    def told(self):
        return [(each["reason"], each["involvedObject"]["name"]) for each in self.events]

    def gauge(self, name):
        """By the first label after the node."""
        (family,) = (each for each in self.metrics.collect() if each.name == f"gpu_warden_agent_{name}")
        return {list(sample.labels.values())[1]: sample.value for sample in family.samples}


@pytest.fixture
def node():
    with GpuNode() as simulated:
        yield simulated


@pytest.fixture
def bench_with(node):
    made = []

    def make(policy=None, **reader_options):
        made.append(Bench(node, policy, **reader_options))
        return made[-1]

    yield make
    for each in made:
        each.runner.close()


@pytest.fixture
def bench(bench_with):
    return bench_with()
