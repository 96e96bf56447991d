"""Picks a format by a file's name and content.

A format is a module here with `fields(text) -> list[Field]`, and a line in `_FORMATS`.
"""

import re

from webhook.analysis.indices.formats import csv, ini, json, prototext, shell, toml, yaml
from webhook.analysis.indices.sites import ConfigError, Field
from webhook.model.text import work

_FORMATS = {
    "yaml": (yaml.fields, "yaml yml"),
    "json": (json.fields, "json jsonc json5 jsonl"),
    "toml": (toml.fields, "toml"),
    "ini": (ini.fields, "ini env properties"),
    "prototext": (prototext.fields, "pbtxt prototxt textproto txtpb"),
    "csv": (csv.fields, "csv"),
    "shell": (shell.fields, "sh bash"),
}
LANGUAGES = tuple(_FORMATS)
_LANGUAGE_OF = {extension: name for name, (_, known) in _FORMATS.items() for extension in known.split()}
_PROGRAMS_AND_PROSE = frozenset(
    {"py", "ipynb", "js", "ts", "c", "cc", "cpp", "cu", "h", "go", "rs", "java", "lua", "md", "rst", "xml"}
)  # fmt: skip

_FIRST_LINE = r"(?m)(?:^|\r)[ \t]*+(?![#;]|//)(\S[^\r\n]{0,300})"
_PROTOTEXT = r"(?m)^[ \t]*+(?:infer_config\s*+\{|instance_group\s*+[\[{])"
_SHELL_SYNTAX = (
    r"(?m)^[ \t]*+(?:(?:if|for|case|while|function|source|set|unset|echo|\.|\[\[?) ++[^=\s]|\w++\(\))"
)
_COMMAND = (
    r"\s*+(?:export\s|(?:\S*/)?(?:gst-launch|ffmpeg\s|trtexec\s|python[0-9.]*\s|yolo\s)|\w+_DEVICES=\S+ +\w)"
)
# By the first line that is no comment: the formats to try, and whether failing all of them is an error.
_OPENINGS = (
    (r"\[\[?[^\[\]{},]+\]\]?\s*(?:[#;]|$)", ("ini", "toml"), True),
    (r"[\[{]|/\*", ("json",), False),
    (r"(?:export\s+)?[\w.-]+\s*=", ("ini", "shell"), False),
    (r"---|%YAML|- |[\"']?[\w.-]+[\"']?\s*:(?:\s|$)", ("yaml", "prototext"), False),
    (r"\w+\s*\{", ("prototext",), False),
    (r"(?i)(?:.*[,;\t])?[ \"]*gpu[-_]id[ \"]*(?:[,;\t]|$)", ("csv",), False),
)


def parse(name: str, text: str, language: str | None = None) -> list[Field] | None:
    """None for text in no format that we know. Raises ConfigError if it breaks the one it claims."""
    languages, is_claimed = ((language,), True) if language else _candidates(name, text)
    errors = []
    for candidate in languages:
        work.spend(5 + len(text) // 8)
        try:
            return _FORMATS[candidate][0](text)
        except ConfigError as error:
            errors.append(error)
    if is_claimed and text.lstrip().startswith("```"):
        raise ConfigError("it starts with a Markdown fence; delete the lines with ```")
    if is_claimed:
        raise errors[0]
    return None


def is_command(text: str) -> bool:
    return re.match(_COMMAND, text[:300]) is not None


def _candidates(name: str, text: str) -> tuple[tuple[str, ...], bool]:
    base = name.rpartition("/")[2].lower()
    extension = "env" if base.startswith(".env") else base.rpartition(".")[2] if "." in base else ""
    if extension in _PROGRAMS_AND_PROSE:
        return (), False
    language = _LANGUAGE_OF.get(extension)
    if language != "shell" and ("infer_config" in text or "instance_group" in text):
        if re.search(_PROTOTEXT, text):  # nvinferserver reads it under any name, .yml included
            return ("prototext", language) if language == "yaml" else ("prototext",), True
        if language == "yaml":
            return ("yaml", "prototext"), True
    if extension == "env" and re.search(_SHELL_SYNTAX, text):  # written to be sourced
        return ("shell",), True
    if language:
        return (language, "ini") if language == "yaml" and "[property]" in text else (language,), True
    if text.startswith("#!"):
        return ("shell",) if re.match(r"#!.{0,80}\b(?:ba|da|a|k|z)?sh\b", text) else (), False
    first = re.search(_FIRST_LINE, text)
    line = first[1] if first else ""
    if is_command(line) or " ! " in line.partition("=")[0]:
        return ("shell",), False
    for opening, languages, is_claimed in _OPENINGS:
        if re.match(opening, line):
            return languages, is_claimed
    return ("shell",) if re.search(r"(?:^|\s)--?[a-z]", line) else (), False
