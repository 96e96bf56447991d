"""The JSON schema of the chart's `policy` value, so that Helm refuses what the server would."""

from collections.abc import Sequence
from typing import Any

from webhook.model.policy.models import PolicyDocument, Section


def values_schema(rule_ids: Sequence[str]) -> dict[str, Any]:
    """In draft 7 and with no references, so that it can stand anywhere in values.schema.json."""
    root = PolicyDocument.model_json_schema()
    definitions = root.pop("$defs")
    sections = {section.__name__: section for section in Section.__subclasses__()}

    def plain(schema: Any) -> Any:
        if isinstance(schema, list | tuple):
            return [plain(each) for each in schema]
        if not isinstance(schema, dict):
            return schema
        if "$ref" in schema:
            return plain(definitions[schema["$ref"].rpartition("/")[2]])
        result = {key: plain(value) for key, value in schema.items() if key not in ("title", "default")}
        if schema.get("enum") == []:
            result["enum"] = sorted(rule_ids)
        if "properties" in schema:
            section = sections[schema["title"]]
            result |= {"allOf": section.conditions} if section.conditions else {}
            for key, value in result["properties"].items():
                if section.skips_blanks and key not in schema.get("required", ()):
                    _allow_null(value)
        return result

    del root["properties"]["apiVersion"], root["properties"]["kind"]
    return dict(plain(root))


def _allow_null(schema: dict[str, Any]) -> None:
    if "anyOf" in schema:
        schema["anyOf"].append({"type": "null"})
    if "type" in schema:
        schema["type"] = [schema["type"], "null"]
    if "enum" in schema:
        schema["enum"].append(None)
