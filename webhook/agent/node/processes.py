"""Whose process a pid is, according to its cgroup."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

# A uid (with underscores under systemd) or a static Pod's hash, and then the container's id. The first
# match counts: a container can name the cgroups below its own, but not those above.
_POD = re.compile(
    r"pod(?P<uid>[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?![0-9a-f])"
    r"(?:.*?(?P<container>[0-9a-f]{64}))?"
)
_KUBERNETES = re.compile(r"kubepods|burstable|besteffort")
# nvidia-cuda-mps-server, cut to the 15 characters that the kernel keeps.
_MPS_SERVER = "nvidia-cuda-mps"


class Origin(Enum):
    POD = auto()
    HOST = auto()
    UNKNOWN_CGROUP = auto()
    GONE = auto()
    """It has ended, though its pid may have been given to another process."""


@dataclass(frozen=True, slots=True)
class ProcessOwner:
    origin: Origin
    pod_uid: str = ""
    container_id: str = ""
    is_mps_server: bool = False


class ProcessTable:
    def __init__(self, proc: Path) -> None:
        self._proc = proc
        self._start_times: dict[int, str | None] = {}

    def sees_host(self) -> bool:
        """Without hostPID, process 1 is this container's own."""
        first = self._read("1/cgroup")
        return first is not None and first != self._read("self/cgroup")

    def owners(self, pids: Iterable[int]) -> dict[int, ProcessOwner]:
        """Pass every pid that the driver lists. It can go on listing one whose process has ended."""
        earlier, self._start_times = self._start_times, {}
        owners = {}
        for pid in pids:
            cgroup = self._read(f"{pid}/cgroup")
            name, started = _name_and_start_time(self._read(f"{pid}/stat") or "")
            self._start_times[pid] = earlier.get(pid, started)
            if cgroup is None or started is None or started != self._start_times[pid]:
                owners[pid] = ProcessOwner(Origin.GONE)
            else:
                owners[pid] = _owner(cgroup, name == _MPS_SERVER)
        return owners

    def _read(self, name: str) -> str | None:
        try:
            return (self._proc / name).read_text(errors="replace")
        except OSError:
            return None


def _name_and_start_time(stat: str) -> tuple[str, str | None]:
    """Fields 2 and 22 of /proc/PID/stat. The name may hold spaces and brackets."""
    head, _, tail = stat.rpartition(")")
    later = tail.split()
    return head.partition("(")[2], later[19] if len(later) > 19 else None


def _owner(cgroup: str, is_mps_server: bool) -> ProcessOwner:
    if found := _POD.search(cgroup):
        uid = found["uid"].replace("_", "-")
        return ProcessOwner(Origin.POD, uid, found["container"] or "", is_mps_server)
    is_host = ":/" in cgroup and not _KUBERNETES.search(cgroup)
    return ProcessOwner(Origin.HOST if is_host else Origin.UNKNOWN_CGROUP, is_mps_server=is_mps_server)
