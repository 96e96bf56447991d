"""YAML that kubectl reads back as the same values."""

import sys
from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    """Also quotes what PyYAML takes for text and kubectl does not."""

    def represent_text(self, value: str) -> yaml.ScalarNode:
        doubtful = value.lower() in ("y", "n") or value.lstrip("+-.")[:1].isdigit()
        return self.represent_scalar("tag:yaml.org,2002:str", str(value), '"' if doubtful else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, _Dumper.represent_text)  # enums too


class _IndentingDumper(_Dumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def as_yaml(value: Any, *, flow: bool = False, indent_lists: bool = False) -> str:
    dumper = _IndentingDumper if indent_lists else _Dumper
    return yaml.dump(value, Dumper=dumper, sort_keys=False, default_flow_style=flow, width=sys.maxsize)
