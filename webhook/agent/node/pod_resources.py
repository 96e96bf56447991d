"""The devices that the kubelet gave to each container, from its PodResources API."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.encoding.base import CodecBase
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError

from webhook.model.errors import UserError

KUBELET_ROOTS = ("/var/lib/kubelet", "/var/snap/microk8s/common/var/lib/kubelet", "/var/lib/k0s/kubelet")
"""The usual one, which k3s has too, then MicroK8s's and k0s's."""
SOCKET = "pod-resources/kubelet.sock"
_TIMEOUT_SECONDS = 10
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class KubeletError(UserError):
    pass


class ClaimedDevice(NamedTuple):
    driver: str
    pool: str
    name: str


@dataclass(slots=True)
class Allocation:
    """What one Pod was given."""

    device_ids: list[tuple[str, str]] = field(default_factory=list)
    """From device plugins: the resource name and the id."""
    claimed: list[ClaimedDevice] = field(default_factory=list)
    served: set[str] = field(default_factory=set)
    """The containers that got any of these."""


Allocations = dict[tuple[str, str], Allocation]
"""By namespace and name: the API gives no uid."""


class _RawCodec(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message: Any, message_type: Any) -> bytes:
        return bytes(message)

    def decode(self, data: bytes, message_type: Any) -> bytes:
        return data


async def list_allocations(roots: Sequence[Path]) -> Allocations:
    """Asks the first kubelet that answers. Each call connects anew, since a restart replaces the socket."""
    failures = []
    for socket in (root / SOCKET for root in roots):
        channel = Channel(path=str(socket), codec=_RawCodec())
        try:
            call = UnaryUnaryMethod(channel, "/v1.PodResourcesLister/List", bytes, bytes)
            return _allocations(await call(b"", timeout=_TIMEOUT_SECONDS))
        except FileNotFoundError:
            continue
        except PermissionError:
            failures.append(f"{socket} is closed to this user; run the agent as root")
        except (OSError, GRPCError, ProtocolError, StreamTerminatedError) as error:
            failures.append(f"the kubelet does not answer at {socket}: {error or 'it timed out'}")
        except (ValueError, IndexError):
            failures.append(f"the answer at {socket} is not a list of Pods")
        finally:
            channel.close()
    raise KubeletError(
        "; ".join(failures)
        or f"there is no {SOCKET} under {', '.join(map(str, roots))}; "
        "name the kubelet's --root-dir in the chart's agent.kubeletRoots, or with --kubelet-root"
    )


def _allocations(response: bytes) -> Allocations:
    """The field numbers are those of k8s.io/kubelet/pkg/apis/podresources/v1/api.proto."""
    allocations: Allocations = {}
    for pod in map(_fields, _fields(response)[1]):
        allocation = allocations.setdefault((_string(pod[2]), _string(pod[1])), Allocation())
        for container in map(_fields, pod[3]):
            device_ids = [
                (_string(devices[1]), device_id.decode())
                for devices in map(_fields, container[2])
                for device_id in devices[2]
            ]
            claimed = [
                ClaimedDevice(_string(device[2]), _string(device[3]), _string(device[4]))
                for claim in map(_fields, container[5])
                for device in map(_fields, claim[4])
            ]
            allocation.device_ids += device_ids
            allocation.claimed += claimed
            if device_ids or claimed:
                allocation.served.add(_string(container[1]))
    return allocations


def _string(values: list[bytes]) -> str:
    return values[-1].decode() if values else ""


def _fields(message: bytes) -> defaultdict[int, list[bytes]]:
    """A protobuf message's strings and nested messages, by field number. Numbers are skipped."""
    fields = defaultdict(list)
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        number, wire_type = divmod(key, 8)
        if wire_type == _VARINT:
            _, position = _varint(message, position)
        elif wire_type == _DELIMITED:
            size, start = _varint(message, position)
            position = start + size
            fields[number].append(message[start:position])
        elif wire_type in _FIXED_SIZES:
            position += _FIXED_SIZES[wire_type]
        else:
            raise ValueError(f"wire type {wire_type}")
    if position > len(message):
        raise ValueError("cut short")
    return fields


def _varint(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for offset in range(10):
        byte = message[start + offset]
        value |= (byte & 0x7F) << 7 * offset
        if byte < 0x80:
            return value, start + offset + 1
    raise ValueError("a number of over 64 bits")
