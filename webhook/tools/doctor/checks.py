"""One thing that was tried, and how it went."""

from typing import NamedTuple, Self

from webhook.model.pod.model import Json

PASSED, FAILED, NOT_SHOWN = "passed", "failed", "not-shown"


class Check(NamedTuple):
    name: str
    result: str
    detail: str
    fix: str = ""

    @classmethod
    def of(cls, name: str, passed: object, detail: str, fix: str) -> Self:
        return cls(name, PASSED, detail) if passed else cls(name, FAILED, detail, fix)

    def report(self) -> Json:
        return {**self._asdict(), "fix": self.fix or None}
