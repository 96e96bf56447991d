"""The sites in a file, a variable or a command line, and in the commands and configs nested in them."""

import re

from webhook.analysis.commands import catalog
from webhook.analysis.commands.catalog import Naming
from webhook.analysis.commands.programs import Program
from webhook.analysis.indices import formats, keys, mentions, nested, telltales, values
from webhook.analysis.indices.app_keys import naming_of
from webhook.analysis.indices.classify import label, site_of
from webhook.analysis.indices.formats import command
from webhook.analysis.indices.script_variables import ScriptVariables
from webhook.analysis.indices.sites import (
    MAX_INDICES,
    REWRITTEN,
    SHARES,
    ConfigError,
    Entry,
    Field,
    Role,
    Site,
)
from webhook.analysis.indices.values import Value
from webhook.model.text import work

_MAX_NESTING = 5
_LEADING_ZERO = re.compile(r"""["']?0[0-9]+["']?""")
_VARIABLE = re.compile(r"(?:cuda:)?\$[({]?([A-Za-z_]\w*)[)}]?")


def in_file(name: str, text: str, declared: tuple[str, ...] = (), language: str | None = None) -> list[Site]:
    """Raises ConfigError if the text does not parse. `declared` are the keys known to hold indices."""
    key = name.rpartition("/")[2]
    if not language and len(text) < 256 and values.read(text, Field((key,), ((0, len(text)),), {})):
        return in_variable(key, text, declared)  # one value a file, as a mounted ConfigMap key may be
    fields = formats.parse(name, text, language)
    if fields is None:
        return mentions.sites(text, 0, None)
    return _Search(declared).run(text, fields)


def in_variable(name: str, value: str, declared: tuple[str, ...] = ()) -> list[Site]:
    if not telltales.found_in(name, value, declared):
        return []
    return _Search(declared).run(value, [Field(tuple(name.split(".")), ((0, len(value)),), {})])


def in_arguments(text: str, program: Program, declared: tuple[str, ...] = ()) -> list[Site]:
    """`text` is the source of a command line, and `program` what that runs."""
    return _Search(declared).run(text, command.fields(text, program))


class _Search:
    def __init__(self, declared: tuple[str, ...]) -> None:
        self.declared = declared
        self.sites: list[Site] = []

    def run(self, text: str, fields: list[Field]) -> list[Site]:
        self._visit(text, fields, offset=0, within=None, depth=0)
        if sum(len(site.entries) for site in self.sites) > MAX_INDICES:
            raise ConfigError(f"it names more than {MAX_INDICES:,} GPU indices, which is the limit")
        return sorted(self.sites, key=lambda site: site.start)

    def _visit(self, text: str, fields: list[Field], offset: int, within: Site | None, depth: int) -> None:
        first = len(self.sites)
        visible: dict[int, Site] = {}
        anchored: dict[int, list[Site | None]] = {}
        assigned: dict[str, Field] = {}
        variables = ScriptVariables(text)
        for field in fields:
            matters = self._may_matter(text, field)
            work.spend(_steps(field, matters=matters))
            if not matters:
                continue
            scope = visible.get(id(field.within), within)
            value = _value(text, field, offset)
            if naming_of(field) is Naming.SHARES:
                site = _shares(text, field, offset)
            elif value is None:
                site = self._not_indices(text, field, offset, scope, depth)
            else:
                site = site_of(field, value, self.declared, field.items[0][0] + offset)
                if site and site.role == Role.INDEX and site.key not in self.declared:
                    site = _weighed(site, text, field, variables)
                elif field.app and (site is None or site.role in (Role.COUNT, Role.UNSURE)):
                    assigned[field.path[-1].removeprefix("for ").removesuffix(" in")] = field
            if site and scope:
                site = site._replace(within=scope)
            if site and site.role == Role.VISIBLE:
                site = self._leave_uuids(site) if value and value.has_uuid else site
                visible[id(field)] = site
            if field.anchor is not None:
                anchored.setdefault(field.anchor, []).append(site)
            elif site:
                self.sites.append(site)
        self.sites.extend(filter(None, map(_shared, anchored.values())))
        if assigned:
            self._follow_variables(text, assigned, offset, first)

    def _may_matter(self, text: str, field: Field) -> bool:
        path = " ".join(key[-64:] for key in field.path)
        value = text[field.items[0][0] : field.items[-1][1]]
        return bool(field.app) or field.anchor is not None or telltales.found_in(path, value, self.declared)

    def _leave_uuids(self, site: Site) -> Site:
        """A list of UUIDs still decides what is visible, but we cannot tell which GPUs those are."""
        self.sites.append(site._replace(role=Role.UUID))
        return site._replace(entries=(), target="?")

    def _follow_variables(self, text: str, assigned: dict[str, Field], offset: int, first: int) -> None:
        """`N=3; app --gpu-id $N`: N may have other uses, so it draws a warning and stays."""
        for name in {
            site.target for site in self.sites[first:] if site.target and site.role != Role.REFERENCE
        }:
            if (field := assigned.get(name)) and (value := values.read(text, field, offset)):
                start = field.items[0][0] + offset
                self.sites.append(Site(label(field), Role.UNSURE, start, value.entries, in_command=True))

    def _not_indices(
        self, text: str, field: Field, offset: int, scope: Site | None, depth: int
    ) -> Site | None:
        key = field.path[-1]
        start, end = values.unquoted(text, field.items[0])
        name = keys.name_of(key)
        site = Site(label(field), Role.VARIABLE, start + offset, in_command=bool(field.app))
        variable = _VARIABLE.fullmatch(text, start, end)
        if keys.kind_of(name) == keys.KeyKind.SURE and not variable and (entries := _numbers_in(text, field)):
            self.sites.append(site._replace(role=Role.OPAQUE, entries=entries, within=scope))
        if name in keys.VISIBLE_LISTS:
            return site._replace(role=Role.VISIBLE, target=variable[1] if variable else "?")
        if variable:
            names_gpu = keys.kind_of(name) == keys.KeyKind.SURE or text.startswith("cuda:", start)
            names_gpu = names_gpu or naming_of(field) is Naming.GRANTED
            return site._replace(target=variable[1]) if names_gpu else None
        if (
            key in keys.REFERENCES
            and field.app in ("", catalog.GSTREAMER.name)
            and field.siblings.get("enable") != "0"
        ):
            return site._replace(role=Role.REFERENCE, target=text[start:end])
        if field.style != "alias":
            self._descend(text, field, offset, scope, depth)
        return None

    def _descend(self, text: str, field: Field, offset: int, scope: Site | None, depth: int) -> None:
        start, end = field.items[0][0], field.items[-1][1]
        raw = text[start:end].strip()
        has_parts = field.is_list or re.search(r"[\s=:(]", raw)  # a file's or a class's name has none
        if has_parts and re.search("[0-9]", raw) and telltales.found_in("", raw, self.declared):
            for inner, fields, at in nested.parse(text, field):
                if fields is None or depth == _MAX_NESTING:
                    self.sites.extend(mentions.sites(inner, at + offset, scope))
                else:
                    self._visit(inner, fields, at + offset, scope, depth + 1)


def _steps(field: Field, *, matters: bool) -> int:
    length = field.items[-1][1] - field.items[0][0]
    if not matters:
        return 4 + length // 30
    siblings = len(field.siblings) if naming_of(field) is Naming.FIRST else 0  # they give its width
    return 20 + 3 * (len(field.items) + siblings) + length // 4


def _shares(text: str, field: Field, offset: int) -> Site | None:
    """With llama.cpp's --rpc, some of the shares are for other machines."""
    entries = () if "rpc" in field.siblings else values.by_share(text, field.items[0], offset)
    site = Site(label(field), Role.OPAQUE, field.items[0][0] + offset, entries, form=SHARES)
    return site._replace(in_command=bool(field.app), command=field.command) if entries else None


def _value(text: str, field: Field, offset: int) -> Value | None:
    is_by_digit = naming_of(field) is Naming.DIGITS or _has_leading_zero(text, field)
    digits = values.by_digit(text, field.items[0], offset) if is_by_digit and not field.is_list else None
    return digits or values.read(text, field, offset)


def _has_leading_zero(text: str, field: Field) -> bool:
    return _LEADING_ZERO.fullmatch(text, *field.items[0]) is not None


def _weighed(site: Site, text: str, field: Field, variables: ScriptVariables) -> Site:
    if _has_leading_zero(text, field) and naming_of(field) is not Naming.DIGITS:
        return site._replace(role=Role.UNSURE)
    return variables.weighed(site) if field.style == "assignment" else site


def _numbers_in(text: str, field: Field) -> tuple[Entry, ...]:
    """In a value that is more than indices, such as `range(4)`. What a variable computes is not known."""
    span = (field.items[0][0], field.items[-1][1])
    raw = text[slice(*span)]
    numbers = [] if "$" in raw else re.findall(r"(?<![\w.-])[0-9]{1,2}(?![\w.])", raw[:200])
    return tuple(Entry(int(number), span, span) for number in numbers)


def _shared(uses: list[Site | None]) -> Site | None:
    """A YAML anchor is rewritten only if each of its uses is an index."""
    sure = [site for site in uses if site and site.role in REWRITTEN]
    if not sure:
        return next(filter(None, uses), None)
    if len(sure) < len(uses):
        return sure[0]._replace(role=Role.OPAQUE, form="a YAML anchor that has other uses")
    return sure[0]._replace(is_set=all(site.is_set for site in sure))
