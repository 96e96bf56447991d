"""The tables and bars of `top` and `capacity`."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from webhook.analysis.inventory.agent_report import UseState
from webhook.model.pod.model import Json
from webhook.tools.top.rows import Grouping

Table = list[dict[str, object]]
_CAPACITY_COLUMNS = {
    "node": "NODE",
    "model": "MODEL",
    "resource": "RESOURCE",
    "nodes": "NODES",
    "total": "TOTAL",
    "used": "USED",
    "free": "FREE",
    "usedInNamespace": "IN-NAMESPACE",
    "physical": "PHYSICAL",
    "sharing": "SHARING",
    "memoryMiB": "MEMORY(MiB)",
    "product": "PRODUCT",
    "notes": "NOTES",
}
OPTIONAL_COLUMNS = {"NAMESPACE", "PODS", "WAITS-FOR", "STATE", *_CAPACITY_COLUMNS.values()} - {"USED", "FREE"}
_UNKNOWN_MODEL = "(unknown)"

_BAR_CELLS = 24
# As in kubectl, a unit is used from twice its length on.
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def age(moment: str, now: datetime) -> str:
    try:
        seconds = max(int((now - datetime.fromisoformat(moment)).total_seconds()), 0)
    except (ValueError, TypeError):
        return "?"
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds}s")


def _amounts(amounts: Mapping[str, float]) -> str:
    return ",".join(f"{name}={amount}" for name, amount in amounts.items())


def _state(row: Json, now: datetime) -> str:
    if "states" in row:
        return ", ".join(f"{count} {state.replace('-', ' ')}" for state, count in row["states"].items())
    gpus = ", ".join(row["stateGpus"])
    match row["state"]:
        case UseState.TRESPASSING:
            return f"trespassing on {gpus}"
        case UseState.IDLE:
            return f"idle for {age(row['idleSince'], now)}"
        case UseState.PARTLY_IDLE:
            return f"{gpus} idle for {age(row['idleSince'], now)}"
        case state:
            return (state or "").replace("-", " ")


def _held_model(row: Json) -> str:
    if "model" not in row or row["waitsFor"]:
        return ""
    return str(row["model"] or _UNKNOWN_MODEL)


def capacity_table(rows: Sequence[Json]) -> Table:
    """For the rows of nodes, or those of models."""
    table: Table = []
    for row in rows:
        shown = row | {"notes": ",".join(row.get("notes", ()))}
        if "node" not in row:
            shown["model"] = shown.pop("product") or _UNKNOWN_MODEL
        table.append({heading: shown.get(key) for key, heading in _CAPACITY_COLUMNS.items()})
    return table


def holders_table(rows: Sequence[Json], grouping: Grouping, all_namespaces: bool, now: datetime) -> Table:
    return [
        {
            "MODEL": _held_model(row),
            "NAMESPACE": row["namespace"] if all_namespaces and grouping is not Grouping.NAMESPACE else "",
            "NAME": row["name"],
            "PODS": row.get("pods"),
            "NODE": row.get("node"),
            "HOLDS": _amounts(row["holds"]),
            "WAITS-FOR": _amounts(row["waitsFor"]),
            "SINCE": age(row["since"], now),
            "STATE": _state(row, now),
        }
        for row in rows
    ]


def quota_table(rows: Sequence[Json], all_namespaces: bool) -> Table:
    return [
        {
            "NAMESPACE": row["namespace"] if all_namespaces else "",
            "QUOTA": row["name"],
            **{key.upper(): row[key] for key in ("resource", "used", "hard")},
        }
        for row in rows
    ]


def _bar(used: int, total: int, can_draw_blocks: bool) -> str:
    full, empty = "█░" if can_draw_blocks else "#."
    cells = round(_BAR_CELLS * used / total) if total else 0
    # A node with anything taken never looks empty, nor one with anything free full.
    cells = min(max(cells, used > 0), _BAR_CELLS - (used < total))
    return full * cells + empty * (_BAR_CELLS - cells)


def bars_table(rows: Sequence[Json], can_draw_blocks: bool) -> Table:
    return [
        {
            "NODE": row["node"],
            "RESOURCE": row["resource"],
            "HELD": f"{_bar(row['used'], row['total'], can_draw_blocks)} {row['used']}/{row['total']}",
        }
        for row in rows
    ]
