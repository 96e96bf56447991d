"""Runs the index finder for one review: once for each text, and within its limits."""

from binascii import a2b_base64
from collections.abc import Callable
from copy import copy
from typing import NamedTuple, Self

from webhook.analysis.commands.command_lines import Parsed
from webhook.analysis.indices import find, telltales
from webhook.analysis.indices.sites import ConfigError, Site
from webhook.model.pod.model import Json
from webhook.model.text import work
from webhook.model.text.encoding import MARK, decode

MAX_PARSED_CHARACTERS = 256 * 1024
_MOST_STEPS = 150_000


class SearchResult(NamedTuple):
    sites: list[Site]
    problem: str = ""
    """Why the text could not be searched."""
    is_too_long: bool = False
    mentions_gpu: bool = False
    """For a text with a problem: whether that is worth a warning."""


class _Query(NamedTuple):
    kind: str
    name: str
    text: str
    declared: tuple[str, ...]


_TOO_LONG = f"it is beyond what admission reads for one Pod ({MAX_PARSED_CHARACTERS >> 10} KiB)"
_NOTHING = SearchResult([])
_SEARCHED = work.Memo[SearchResult](16_384)


def as_text(value: object) -> str:
    """A ConfigMap in a file has been through no validation."""
    return value if isinstance(value, str) else "" if value is None else str(value)


class Searches:
    def __init__(self) -> None:
        self.declared: tuple[str, ...] = ()
        self._characters = work.Limit(MAX_PARSED_CHARACTERS)
        self._steps = work.Limit(_MOST_STEPS)
        self._scanned: dict[tuple[str, str], bool] = {}
        self._results: dict[_Query, SearchResult] = {}
        self._files: dict[str, dict[str, str]] = {}
        self._keys_to_search: dict[str, list[str]] = {}

    def declaring(self, keys: tuple[str, ...]) -> Self:
        """With these keys known to hold indices, and within the same limits."""
        view = copy(self) if keys else self
        view.declared = keys
        return view

    def in_variable(self, name: str, text: str) -> SearchResult:
        return self._search("variable", name, text, lambda: find.in_variable(name, text, self.declared))

    def in_arguments(self, text: str, parsed: Parsed) -> SearchResult:
        # The same text runs other programs under another entrypoint, or with other values in it.
        app, values = parsed.program.app, hash(tuple(parsed.variables.items())) if "$" in text else 0
        return self._search(
            f"arguments of {app and app.name} {values}",
            "",
            text,
            lambda: find.in_arguments(text, parsed.program, self.declared),
        )

    def in_file(self, name: str, text: str) -> SearchResult:
        """`name` is without its folder."""
        return self._search("file", name, text, lambda: find.in_file(name, text, self.declared))

    def files_of(self, name: str, config_map: Json) -> dict[str, str]:
        """The text of each key. kubectl puts a UTF-16 or Latin-1 file under binaryData."""
        if name not in self._files:
            binary = (config_map.get("binaryData") or {}).items()
            files = {key: _decoded(as_text(encoded)) for key, encoded in binary}
            for key, text in (config_map.get("data") or {}).items():
                files[key] = as_text(text).removeprefix(MARK)
            self._files[name] = files
        return self._files[name]

    def keys_to_search(self, name: str, config_map: Json) -> list[str]:
        """Those of a whole mounted ConfigMap that the finder would not pass over."""
        if self.declared:
            return list(self.files_of(name, config_map))
        if name not in self._keys_to_search:
            files = self.files_of(name, config_map).items()
            self._keys_to_search[name] = [key for key, text in files if self._may_hold_sites(key, text)]
        return self._keys_to_search[name]

    def _may_hold_sites(self, name: str, text: str) -> bool:
        if (found := self._scanned.get((name, text))) is None:
            found = self._scanned[name, text] = telltales.found_in(name, text)
        return found

    def _search(self, kind: str, name: str, text: str, search: Callable[[], list[Site]]) -> SearchResult:
        if not (self.declared or self._may_hold_sites(name, text)):
            return _NOTHING
        query = _Query(kind, name, text, self.declared)
        try:
            with self._steps:
                if query not in self._results:
                    self._results[query] = self._parse(query, search)
                if sites := self._results[query].sites:  # each container maps and patches them anew
                    work.spend(200 + len(text) // 64 + sum(10 + 3 * len(site.entries) for site in sites))
        except work.LimitError:
            self._results[query] = SearchResult([], _TOO_LONG, True, _mentions_gpu(text))
        return self._results[query]

    def _parse(self, query: _Query, search: Callable[[], list[Site]]) -> SearchResult:
        kind, name, text, declared = query
        if len(text) > self._characters.left:
            raise work.LimitError
        self._characters.left -= len(text)
        key = (kind, name, len(text), hash(text), declared)
        return _SEARCHED.result(key, lambda: _tried(search, text), lambda result, _: _weight(key, result))


def _weight(key: object, result: SearchResult) -> int:
    sites = sum(1 + len(site.entries) + (len(site.key) + len(site.target)) // 256 for site in result.sites)
    return sites + (len(str(key)) + len(result.problem)) // 16


def _tried(search: Callable[[], list[Site]], text: str) -> SearchResult:
    try:
        return SearchResult(search())
    except ConfigError as error:
        return SearchResult([], str(error), mentions_gpu=_mentions_gpu(text))


def _decoded(encoded: str) -> str:
    try:
        decoded = decode(a2b_base64(encoded))
    except ValueError:
        return ""
    return decoded.text if decoded else ""


def _mentions_gpu(text: str) -> bool:
    lower = text.lower()
    return "gpu" in lower or "cuda" in lower
