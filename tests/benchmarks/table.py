"""One row for each measure."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table


class Row(NamedTuple):
    measure: str
    figures: str
    result: str = ""
    target: str = ""
    is_met: bool | None = None


def at_least(measure, figures, ratio, target):
    return Row(measure, figures, f"{ratio:.2f}x", f"at least {target}x", ratio >= target)


def at_most(measure, figures, value, target, unit="x"):
    digits = 0 if abs(value) >= 20 else 2
    return Row(measure, figures, f"{value:.{digits}f}{unit}", f"at most {target}{unit}", value <= target)


def show(rows):
    table = Table("measure", "figures", "result", "target", "met", box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row[:-1], {True: "yes", False: "NO", None: ""}[row.is_met])
    Console(width=200).print(table)
