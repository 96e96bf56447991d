"""The words of one command: flags, `key=value` pairs, and the spellings of ffmpeg and GStreamer."""

import re

from webhook.analysis.commands import catalog
from webhook.analysis.commands.catalog import App, Kind, Naming
from webhook.analysis.commands.programs import Program
from webhook.analysis.indices import keys
from webhook.analysis.indices.app_keys import naming_of
from webhook.analysis.indices.sites import Field, Span, sibling_key
from webhook.analysis.indices.values import read, unquoted

_OPTION = re.compile(r"(?P<dashes>-{1,2}|\+{0,2})(?P<key>[A-Za-z_][\w.-]*+)(?::[avs0-9:]++)?(?:(?P<is>=)|\Z)")
_YOLO_MODES = frozenset(
    {"train", "val", "predict", "track", "export", "detect", "segment", "classify", "pose"}
)
# What these are given is only text, or names the GPUs of another machine or container.
_NOT_OURS = (Kind.PRINTS, Kind.COMPARES, Kind.ELSEWHERE)
_INDICES_IN = {
    Naming.LOCALHOST: re.compile(r"localhost:(.*)"),
    Naming.BEFORE_COLON: re.compile(r"([0-9]+):.*"),
}
_FFMPEG_DEVICE = r"(?:^cuda(?:=\w+)?:|\bhwupload_cuda=(?:device=)?)([0-9]+)(?![\w.])"


def sets_visible(field: Field) -> bool:
    return field.path[-1].lower() in keys.VISIBLE_LISTS


def code(span: Span, key: str = "") -> Field:
    """Text in which an index is reported, and never rewritten."""
    return Field((key,), (span,), {}, app="shell", style="code")


def fields(text: str, program: Program, within: Field | None = None) -> list[Field]:
    """`within` is the visible-devices list that the program inherits."""
    words = program.command.words
    if program.kind not in _NOT_OURS:
        return _options(text, program, words, within)
    found = _options(text, program, words[: program.name_at], within)
    if program.kind is Kind.PRINTS and program.command.targets:
        found += map(code, words[program.name_at :])
    elif program.kind is Kind.ELSEWHERE:  # a command substitution still runs here
        substitutions = [word for word in words if text.startswith(("$(", '"$(', "`"), word[0])]
        found += [Field(("",), (word,), {}, app="shell", within=within) for word in substitutions]
    return found


def _options(text: str, program: Program, words: list[Span], within: Field | None) -> list[Field]:
    words = [(start, end) for start, end in words if start < end]
    spans = [unquoted(text, word) for word in words]
    spelled = [text[start:end] for start, end in spans]
    app = program.app if program.app and program.app.naming else _suspected_app(spelled)
    app_name = app.name if app else "shell"
    found: list[Field] = []
    siblings: dict[str, str] = {}
    at = 0
    while at < len(words):
        style = "short" if _is_short_flag(spelled[at]) else ""
        if script := program.scripts.get(words[at]):
            key, items, used = "command", [words[at]], 1
            style = "code" if script.programs is None else ""
        elif at + 1 < len(words) and words[at + 1] in program.scripts:
            key, items, used = "", [], 1
        else:
            key, items, used = _option(text, words, spans, spelled, at)
        if items:
            path = tuple(key.rsplit(".", 8))
            siblings[sibling_key(path[-1])] = text[items[0][0] : items[0][1]]
            is_list, start = len(items) > 1, words[0][0]
            field = Field(
                path, tuple(items), siblings, is_list, app_name, style, within, command=start, script=script
            )
            found += _ffmpeg_devices(text, field) or [_only_indices(text, field)]
            within = field if sets_visible(field) else within
        elif key:
            siblings.setdefault(sibling_key(key), "")
        at += used
    return found


def _suspected_app(words: list[str]) -> App | None:
    """Behind an entrypoint or a launcher that we do not know, by a telltale argument or a program's name."""
    names = [catalog.base_name(word) for word in words]
    for before, name in zip(["", *names], names, strict=False):
        is_a_value = before.startswith("-") and before not in ("-m", "--")  # --model yolo
        app = catalog.BY_TELLTALE.get(name) or (None if is_a_value else catalog.PROGRAM_NAMES.get(name))
        if app and app.naming:
            return app
    has_weights = any(name.startswith("model=") or name.endswith(".pt") for name in names)
    return catalog.ULTRALYTICS if has_weights and names[0] in _YOLO_MODES else None


def _is_short_flag(word: str) -> bool:
    return word[:1] == "-" and word[1:2].isalpha()


def _option(
    text: str, words: list[Span], spans: list[Span], spelled: list[str], at: int
) -> tuple[str, list[Span], int]:
    """The key at this word, the spans of its value, and how many words that takes."""
    option = _OPTION.match(spelled[at])
    if option is None:
        return "", [words[at]], 1
    key, after = option["key"], spelled[at + 1 : at + 3]
    if option["is"]:
        return key, [(spans[at][0] + option.end(), spans[at][1])], 1
    if len(after) == 2 and after[0] == "=":  # GStreamer allows spaces
        return key, [words[at + 2]], 3
    if not (option["dashes"] or (key.isupper() and keys.kind_of(keys.name_of(key)))):  # YACS: GPUS "(0,1)"
        return "", [words[at]] if ":" in spelled[at] else [], 1
    following = _OPTION.match(after[0]) if after else None
    is_next_option = following and (following["dashes"] or following["is"]) and key != "init_hw_device"
    if not after or (is_next_option and not (keys.holds_command(key) and " " in after[0])):
        return key, [], 1
    end = at + 2
    if key.lower().endswith(("ids", "gpus", "devices", "list", "indices")):  # argparse: --gpu-ids 2 3
        while end < len(words) and _continues(text, words, end):
            end += 1
    return key, words[at + 1 : end], end - at


def _continues(text: str, words: list[Span], at: int) -> bool:
    gap = text[words[at - 1][1] : words[at][0]]
    if gap.count("\0") > 1 or ">" in gap or "<" in gap:
        return False
    both = [read(text, Field((), (word,), {})) for word in words[at - 1 : at + 1]]
    return all(value and value.entries and not value.brackets for value in both)


def _only_indices(text: str, field: Field) -> Field:
    """The part of a value that names GPUs, as in DeepSpeed's `--include localhost:2,3`."""
    naming = naming_of(field)
    pattern = _INDICES_IN.get(naming) if naming else None
    match = pattern.fullmatch(text, *unquoted(text, field.items[0])) if pattern else None
    if match:
        return field._replace(items=(match.span(1),))
    return field._replace(path=("",)) if pattern else field


def _ffmpeg_devices(text: str, field: Field) -> list[Field]:
    """`-init_hw_device cuda=name:1` and the filter `hwupload_cuda=1`."""
    start, end = unquoted(text, field.items[0])
    value = text[start:end]
    if field.path[-1] == "hwupload_cuda":
        value, start = f"hwupload_cuda={value}", start - len("hwupload_cuda=")
    if field.path[-1] != "init_hw_device" and ("hwupload_cuda" not in value or field.path == ("command",)):
        return []
    return [
        field._replace(path=("cuda_device",), items=((start + match.start(1), start + match.end(1)),))
        for match in re.finditer(_FFMPEG_DEVICE, value)
    ]
