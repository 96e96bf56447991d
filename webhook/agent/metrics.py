"""The agent's metrics. Any Pod may be able to scrape them, so they are by device and name no Pod."""

from collections.abc import Iterable, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from webhook.agent.node.activity import Activity
from webhook.agent.observations import Blindness, DataSource, GrantUse, Observation, Outsider, Trespass
from webhook.analysis.inventory.agent_report import UseState

_PREFIX = "gpu_warden_agent_"
_DEVICE = ("gpu", "uuid")
_GAUGES = {
    "blind": ("1 while the agent cannot read this source", ("source",)),
    "grants": ("Grants of one device to one Pod", ("state",)),
    "processes": ("Processes on the device", _DEVICE),
    "memory_used_bytes": ("GPU memory that those processes hold", _DEVICE),
    "trespassers": ("Pods that run on the device without a grant", _DEVICE),
    "outsiders": ("1 while a process outside any Pod runs on the granted device", _DEVICE),
    "idle_seconds": ("For how long the device's longest idle grant has had no process", _DEVICE),
    "last_reading_timestamp_seconds": ("When the last reading ended", ()),
}
NAMES = frozenset(_PREFIX + name for name in _GAUGES)
_GRANT_STATES = (UseState.IN_USE, UseState.IDLE, UseState.NOT_YET_USED, UseState.UNKNOWN)


class AgentMetrics(Collector):
    def __init__(self, node: str) -> None:
        self._node = node
        self._gauges: list[GaugeMetricFamily] = []

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return self._gauges

    def update(self, observations: Sequence[Observation], activity: Activity | None, now: float) -> None:
        """Pass no activity while processes cannot be placed: a device then has no series, not a zero."""
        gauges = {
            name: GaugeMetricFamily(_PREFIX + name, description, labels=("node", *labels))
            for name, (description, labels) in _GAUGES.items()
        }

        def add(name: str, value: float, *labels: str) -> None:
            gauges[name].add_metric((self._node, *labels), value)

        uses = [each for each in observations if isinstance(each, GrantUse)]
        trespassed = [each.device for each in observations if isinstance(each, Trespass)]
        add("last_reading_timestamp_seconds", now)
        for source in DataSource:
            add("blind", Blindness(source, "") in observations, source)
        for state in _GRANT_STATES if activity else ():
            add("grants", sum(each.state is state for each in uses), state)
        for device, processes in activity.processes.items() if activity else ():
            idle = [each.idle_since for each in uses if each.device == device and each.state is UseState.IDLE]
            for name, value in (
                ("processes", len(processes)),
                ("memory_used_bytes", sum(processes.values())),
                ("trespassers", trespassed.count(device)),
                ("outsiders", Outsider(device, 0) in observations),
                ("idle_seconds", now - min(idle, default=now)),
            ):
                add(name, value, device.name, device.uuid)
        # One assignment, since a scrape reads this from another thread.
        self._gauges = list(gauges.values())
