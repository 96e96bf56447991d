"""The work that one review may cause, whatever it refers to."""

from webhook.pod.model import Pod

REVIEW_LIMIT = 300_000


class OverBudgetError(Exception):
    """Its text is the cause, for the `too-large` denial."""


class Budget:
    """One unit is about a microsecond of work."""

    def __init__(self, limit: int = REVIEW_LIMIT) -> None:
        self.left = limit

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            raise OverBudgetError("the Pod and what it refers to are too large to review")

    def spend_on_pod(self, pod: Pod) -> None:
        self.spend(len(pod.containers))
