"""The kinds of value in a policy file. Each checks a value, and says the same in the JSON schema."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictStr, ValidationInfo
from pydantic import WithJsonSchema as Schema

from webhook.model.gpu import mig, quantity

T = TypeVar("T")


class SettingError(ValueError):
    """`keys` lead from the value that was being validated to the wrong one."""

    def __init__(self, cause: str, fix: str, *keys: str) -> None:
        super().__init__(cause)
        self.cause, self.fix, self.keys = cause, fix, keys


def suggestion(typed: str, valid: Collection[str]) -> str:
    by_lower = {name.lower(): name for name in valid}
    if nearest := get_close_matches(typed.lower(), by_lower, n=1, cutoff=0.75):
        return f'did you mean "{by_lower[nearest[0]]}"?'
    return f"write one of: {', '.join(valid)}"


@dataclass(frozen=True)
class _Check(AfterValidator):
    schema: dict[str, Any] = field(compare=False)

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> Any:
        return handler(core_schema) | self.schema


def _chosen(word: str, valid: Collection[str]) -> str:
    if word not in valid:
        raise SettingError(f'cannot be "{word}"', suggestion(word, valid))
    return word


def one_of(*valid: str) -> _Check:
    return _Check(lambda word: _chosen(word, valid), {"enum": valid})


def spelt(pattern: str, example: str, what: str = "not valid here") -> _Check:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise SettingError(f'has "{text}", which is {what}', f"write something like {example}")
        return text

    return _Check(check, {"pattern": f"^({pattern})$"})


def words(meanings: dict[Any, Any], written_as: Any) -> BeforeValidator:
    """Reads words such as `auto` as what they stand for. YAML has already made a bare `off` false."""
    return BeforeValidator(
        lambda value: value if isinstance(value, list | dict) else meanings.get(value, value), written_as
    )


def _known_rule(rule: str, info: ValidationInfo) -> str:
    return _chosen(rule, info.context or ())


def _amount(value: object) -> str:
    if quantity.milli(value) is None:
        raise SettingError("is not a quantity", "write a number, such as 8 or 64Gi")
    return str(value)


def _day(value: object) -> date:
    with suppress(ValueError):
        if (day := date.fromisoformat(str(value))).isoformat() == value:
            return day
    raise SettingError("is not a date", "write year, month and day, as in 2027-03-31")


Day = Annotated[date, BeforeValidator(_day)]
Text = Annotated[StrictStr, Field(min_length=1)]
# Leaving a selector out widens its entry, so one that was left empty by mistake must not.
Selector = Annotated[tuple[T, ...], Field(min_length=1)]
FlagOrAuto = Annotated[StrictBool | None, words({"auto": None}, bool | Literal["auto"])]
# The ids are the validation's context, and `values_schema` fills them in.
RuleId = Annotated[Text, AfterValidator(_known_rule), Schema({"type": "string", "enum": []})]

# What we inject must be valid, or the API server would reject every GPU Pod.
NAME = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"
_LABEL = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
LabelKey = Annotated[StrictStr, spelt(f"({NAME}/)?{_LABEL}", "example.com/gpu")]
LabelValue = Annotated[StrictStr, spelt(f"({_LABEL})?", '"true"')]
Labels = Annotated[dict[LabelKey, LabelValue], _Check(dict, {"additionalProperties": False})]
ResourceName = Annotated[Text, spelt(f"{NAME}/{_LABEL}", "example.com/a100")]
Effect = Annotated[Text, one_of("NoSchedule", "PreferNoSchedule", "NoExecute")]
AbsolutePath = Annotated[
    Text, spelt("/.*", "/etc/app/config.txt"), AfterValidator(lambda path: path.rstrip("/") or "/")
]
Amount = Annotated[
    str,
    BeforeValidator(_amount),
    Schema({"type": ["number", "string"], "pattern": rf"^\s*{quantity.GRAMMAR}\s*$"}),
    _Check(str, {"allOf": [{"pattern": r"^\s*[+-]?\.?[0-9]"}]}),
]
_PROFILE = mig.GRAMMAR.replace(r"\.", "[.+]")
MigProfile = Annotated[
    Text,
    spelt(rf"(nvidia\.com/mig-)?{_PROFILE}(\.shared)?", "1g.48gb", "no MIG profile"),
    AfterValidator(lambda name: mig.profile_of(name).replace("+", ".")),
]
