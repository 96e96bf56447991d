"""What one reading can show. Two observations are equal if they tell of the same state."""

from dataclasses import dataclass, field
from enum import StrEnum

from webhook.agent.node.activity import GpuDevice
from webhook.agent.pods import LocalPod
from webhook.analysis.inventory.agent_report import UseState


class DataSource(StrEnum):
    DRIVER = "driver"
    PROCESSES = "processes"
    KUBELET = "kubelet"
    API_SERVER = "API server"


@dataclass(frozen=True, slots=True)
class Blindness:
    source: DataSource
    cause: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class Trespass:
    uid: str
    device: GpuDevice
    pod: LocalPod = field(compare=False)
    container: str | None = field(compare=False)
    holders: tuple[LocalPod, ...] = field(compare=False)


@dataclass(frozen=True, slots=True)
class Outsider:
    """A process outside any Pod, on a granted device."""

    device: GpuDevice
    pid: int = field(compare=False)


@dataclass(frozen=True, slots=True)
class GrantUse:
    uid: str
    device: GpuDevice | None
    """None for a part of the grant that cannot be placed."""
    state: UseState
    idle_since: float = 0
    doubt: str = field(default="", compare=False)


Observation = Blindness | Trespass | Outsider | GrantUse
