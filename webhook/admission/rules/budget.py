"""The work that one review may cause, whatever it refers to.

It is counted, not timed, so the server, `check` and `audit` give the same answer on any machine.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import orjson

from webhook.model.pod.model import Pod

REVIEW_LIMIT = 250_000
# An UPDATE judges two Pods, and one that was admitted must stay open to it.
POD_LIMIT = REVIEW_LIMIT * 2 // 5
ADVICE_LIMIT = REVIEW_LIMIT // 5
_T = TypeVar("_T")


class OverBudgetError(Exception):
    """Its text is the cause, for the `too-large` denial."""


class AdviceSpentError(Exception):
    """Ends the rule that is running, and costs the Pod nothing but that rule's warnings."""


class Budget:
    """One unit is about a microsecond of work. Spend before doing it."""

    def __init__(self, limit: int = REVIEW_LIMIT) -> None:
        self.left = limit
        self.is_advising = False
        """While a rule runs that only warns. Together those get a small share."""
        self._advice_left = ADVICE_LIMIT
        self._done: dict[Hashable, Any] = {}

    def spend(self, units: int, on: str = "its commands, variables and config files") -> None:
        if self.is_advising:
            self._advice_left -= units
            if self._advice_left < 0:
                raise AdviceSpentError
        self.left -= units
        if self.left < 0:
            raise _over(on)

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Shares work among a review's templates, and between the old and the new object."""
        if key not in self._done:
            self._done[key] = make()
        done: _T = self._done[key]
        return done

    def spend_on_pod(self, pod: Pod) -> None:
        """Pays for every rule's walk over the Pod's own fields."""
        around = len(pod.containers) + len(pod.spec.get("volumes") or ()) + len(pod.annotations)
        amounts = sum(len(each.limits) + len(each.requests) for each in pod.containers)
        units = cost_of((pod.spec, pod.annotations)) + len(pod.containers) * (30 + around // 64) + 6 * amounts
        if affinity := pod.spec.get("affinity"):  # each term is tried on the nodes
            units += 4 * cost_of(affinity)
        on = "its containers, variables, volumes and other fields"
        self.spend(units if units <= POD_LIMIT else REVIEW_LIMIT + 1, on)


def _over(on: str) -> OverBudgetError:
    return OverBudgetError(f"{on} take it past the work limit of one review ({REVIEW_LIMIT:,} steps)")


def cost_of(fields: Any) -> int:
    """By the JSON's length, and by its commas as a count of its values."""
    try:
        written = orjson.dumps(fields)
    except orjson.JSONEncodeError:  # only a file can hold what JSON cannot, such as a number for a key
        written = ascii(fields).replace(", ", ',"').encode()
    return len(written) // 32 + 4 * (written.count(b',"') + written.count(b",{"))
