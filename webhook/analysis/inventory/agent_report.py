"""The Node annotation that the agent writes and `top` reads.

Tenants can often read Nodes, so it names Pods by uid alone.
"""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from enum import StrEnum

import orjson

from webhook.model.pod.unvalidated import mapping, sequence, text

USAGE = "gpu-warden.io/usage"
_VERSION = 1


class UseState(StrEnum):
    """A Pod with several GPUs has the first of these that applies."""

    TRESPASSING = "trespassing"
    PARTLY_IDLE = "partly-idle"
    IDLE = "idle"
    UNKNOWN = "unknown"
    IN_USE = "in-use"
    NOT_YET_USED = "not-yet-used"


@dataclass(frozen=True, slots=True)
class PodUse:
    state: UseState
    gpus: tuple[str, ...] = ()
    """Those that it trespasses on, or leaves idle."""
    since: str = ""
    """When its idle GPUs were last used."""


@dataclass(slots=True)
class NodeReport:
    agent: str = ""
    """The uid of the agent's own Pod. The report is stale unless that Pod is ready."""
    blind: list[str] = field(default_factory=list)
    """What the agent cannot read."""
    outside: list[str] = field(default_factory=list)
    """Granted GPUs that run a process from outside any Pod."""
    pods: dict[str, PodUse] = field(default_factory=dict)

    def annotation(self) -> str:
        return orjson.dumps({"version": _VERSION, **asdict(self)}, option=orjson.OPT_SORT_KEYS).decode()


def read_report(annotation: str) -> NodeReport | None:
    """None if it is not a report of this version. A malformed entry costs only that Pod's state."""
    try:
        raw = mapping(orjson.loads(annotation))
    except orjson.JSONDecodeError:
        return None
    if raw.get("version") != _VERSION:
        return None
    report = NodeReport(text(raw.get("agent")), _names(raw.get("blind")), _names(raw.get("outside")))
    for uid in mapping(raw, "pods"):
        entry = mapping(raw, "pods", uid)
        with suppress(ValueError):
            state = UseState(text(entry.get("state")))
            report.pods[uid] = PodUse(state, tuple(_names(entry.get("gpus"))), text(entry.get("since")))
    return report


def _names(value: object) -> list[str]:
    return list(filter(None, map(text, sequence(value))))
