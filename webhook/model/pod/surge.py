"""How many Pods an update needs at once before it lets an old one go. None where an old one goes first."""

from typing import NamedTuple

from webhook.model.pod.model import FieldPath, Json
from webhook.model.pod.unvalidated import integer, mapping, text

_STRATEGY = ("spec", "strategy")
_ONE_AT_A_TIME = "{maxSurge: 0, maxUnavailable: 1}"


class Surge(NamedTuple):
    """An update that keeps every old Pod until `extra` new ones run."""

    extra: int
    path: FieldPath
    fix: str


def _resolved(strategy: Json, key: str, replicas: int, *, round_up: bool) -> int | None:
    """A number or a percentage, which is 25 by default. None if it is neither."""
    written = "25%" if strategy.get(key) is None else text(strategy[key])
    number = integer(written.removesuffix("%"))
    if number is None or not written.endswith("%"):
        return number
    return (number * replicas + (99 if round_up else 0)) // 100


def _surges_first(strategy: Json, replicas: int) -> bool:
    """Where both come to 0, the controller takes maxUnavailable to be 1."""
    unavailable = _resolved(strategy, "maxUnavailable", replicas, round_up=False)
    return unavailable == 0 and bool(_resolved(strategy, "maxSurge", replicas, round_up=True))


def deployment(raw: Json, replicas: int) -> Surge | None:
    strategy = mapping(raw, *_STRATEGY)
    if strategy.get("type") != "Recreate" and _surges_first(mapping(strategy, "rollingUpdate"), replicas):
        return Surge(1, _STRATEGY, f"set strategy: {{type: RollingUpdate, rollingUpdate: {_ONE_AT_A_TIME}}}")
    return None


def argo_rollout(raw: Json, replicas: int) -> Surge | None:
    strategy = mapping(raw, *_STRATEGY)
    canary = mapping(strategy, "canary")
    # Both keep the stable version at full size until the new one is, and ignore maxUnavailable.
    if "blueGreen" in strategy or (canary.get("trafficRouting") and not canary.get("dynamicStableScale")):
        return Surge(replicas, _STRATEGY, f"set strategy: {{canary: {_ONE_AT_A_TIME}}}")
    if "canary" in strategy and not canary.get("trafficRouting") and _surges_first(canary, replicas):
        return Surge(1, _STRATEGY, f"set {_ONE_AT_A_TIME} in strategy.canary")
    return None


def daemon_set(raw: Json, _replicas: int) -> Surge | None:
    """A DaemonSet that surges starts the new Pod beside the old one, on the same node."""
    strategy = mapping(raw, "spec", "updateStrategy")
    most = integer(text(mapping(strategy, "rollingUpdate").get("maxSurge")).removesuffix("%"))
    if not most or strategy.get("type") == "OnDelete":
        return None
    return Surge(1, ("spec", "updateStrategy"), f"set updateStrategy.rollingUpdate: {_ONE_AT_A_TIME}")
