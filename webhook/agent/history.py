"""Carries observations from one reading to the next, so that one odd reading changes nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from webhook.agent.node.activity import GpuDevice
from webhook.agent.observations import Blindness, GrantUse, Observation, Outsider, Trespass
from webhook.analysis.inventory.agent_report import NodeReport, PodUse, UseState


@dataclass(slots=True)
class _Clock:
    quiet_since: float
    was_used: bool = False


class History:
    def __init__(self, idle_after: float) -> None:
        self._idle_after = idle_after
        self._previous: Collection[Observation] = ()
        self._confirmed: dict[Observation, Observation] = {}
        self._clocks: dict[tuple[str, GpuDevice | None], _Clock] = {}

    def add(self, observed: Iterable[Observation], now: float) -> list[Observation]:
        """What holds now. Two readings in a row confirm an observation, and two withdraw it."""
        timed = (self._timed(each, now) if isinstance(each, GrantUse) else each for each in observed)
        current = {each: each for each in timed}
        self._confirmed = {
            key: latest
            for key, latest in (self._confirmed | current).items()
            if (key in current) + (key in self._previous) + (key in self._confirmed) >= 2
        }
        self._previous = current
        # Time that the agent could not watch is not idle time.
        watched = {
            (each.uid, each.device)
            for each in (*current, *self._confirmed)
            if isinstance(each, GrantUse) and each.state is not UseState.UNKNOWN
        }
        self._clocks = {key: clock for key, clock in self._clocks.items() if key in watched}
        return list(self._confirmed.values())

    def _timed(self, use: GrantUse, now: float) -> GrantUse:
        if use.state is UseState.UNKNOWN:
            return use
        clock = self._clocks.setdefault((use.uid, use.device), _Clock(now))
        if use.state is UseState.IN_USE:
            clock.quiet_since, clock.was_used = now, True
        elif now - clock.quiet_since >= self._idle_after:
            return replace(use, state=UseState.IDLE, idle_since=clock.quiet_since)
        # A pause between two jobs is no change of state, and so no write to the API.
        return replace(use, state=UseState.IN_USE if clock.was_used else UseState.NOT_YET_USED)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def node_report(observations: Iterable[Observation], agent_uid: str) -> NodeReport:
    report = NodeReport(agent_uid)
    uses: dict[str, list[GrantUse]] = defaultdict(list)
    trespassed: dict[str, list[str]] = defaultdict(list)
    for each in observations:
        match each:
            case Blindness():
                report.blind.append(each.source)
            case Outsider():
                report.outside.append(each.device.name)
            case Trespass():
                trespassed[each.uid].append(each.device.name)
            case GrantUse():
                uses[each.uid].append(each)
    report.blind.sort()
    report.outside.sort()
    report.pods = {uid: _pod_use(found) for uid, found in uses.items()}
    report.pods |= {
        uid: PodUse(UseState.TRESPASSING, tuple(sorted(gpus))) for uid, gpus in trespassed.items()
    }
    return report


def _pod_use(uses: list[GrantUse]) -> PodUse:
    if idle := [each for each in uses if each.state is UseState.IDLE]:
        return PodUse(
            UseState.IDLE if idle == uses else UseState.PARTLY_IDLE,
            tuple(sorted(each.device.name for each in idle if each.device)),
            timestamp(max(each.idle_since for each in idle)),
        )
    return PodUse(min((each.state for each in uses), key=list(UseState).index))
