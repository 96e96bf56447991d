"""Runs the index finder for one review: once for each text, and within a share of the review's budget."""

from binascii import a2b_base64
from collections.abc import Callable
from typing import NamedTuple

from webhook.admission.rules.budget import REVIEW_LIMIT, Budget
from webhook.analysis.indices import find
from webhook.analysis.indices.sites import ConfigError, Site
from webhook.model.pod.model import Json
from webhook.model.text import work
from webhook.model.text.encoding import MARK, decode

MAX_PARSED_CHARACTERS = 256 * 1024
# The rest is for the repair and the other rules, so a long text costs a warning and not the Pod.
_MOST_WORK = REVIEW_LIMIT * 3 // 5
_MOST_REMEMBERED = 256


class SearchResult(NamedTuple):
    sites: list[Site]
    problem: str = ""
    """Why the text could not be searched."""
    is_too_long: bool = False
    mentions_gpu: bool = False
    """For a text with a problem: whether that is worth a warning."""


class _ShareSpentError(Exception):
    pass


_NOTHING = SearchResult([])
# A job's Pods bring the same texts. Each result is kept with its cost, which is charged again.
_remembered: dict[tuple[object, ...], tuple[SearchResult, int]] = {}


def as_text(value: object) -> str:
    """A ConfigMap in a file has been through no validation."""
    return value if isinstance(value, str) else "" if value is None else str(value)


class Searches:
    def __init__(self, declared: tuple[str, ...], budget: Budget) -> None:
        self.declared = declared
        self._budget = budget
        self._characters_left = MAX_PARSED_CHARACTERS
        self._work_left = _MOST_WORK
        self._scanned: dict[tuple[str, str], bool] = {}
        self._results: dict[tuple[str, str, str], SearchResult] = {}
        self._files: dict[str, dict[str, str]] = {}
        self._keys_to_search: dict[str, list[str]] = {}

    def in_variable(self, name: str, text: str) -> SearchResult:
        return self._search("variable", name, text, lambda: find.in_variable(name, text, self.declared))

    def in_arguments(self, text: str) -> SearchResult:
        return self._search("arguments", "", text, lambda: find.in_arguments(text, self.declared))

    def in_file(self, name: str, text: str) -> SearchResult:
        """`name` is without its folder."""
        return self._search("file", name, text, lambda: find.in_file(name, text, self.declared))

    def files_of(self, name: str, config_map: Json) -> dict[str, str]:
        """The text of each key. kubectl puts a UTF-16 or Latin-1 file under binaryData."""
        if name not in self._files:
            binary = (config_map.get("binaryData") or {}).items()
            files = {key: self._decoded(as_text(encoded)) for key, encoded in binary}
            for key, text in (config_map.get("data") or {}).items():
                files[key] = as_text(text).removeprefix(MARK)
            self._files[name] = files
        return self._files[name]

    def keys_to_search(self, name: str, config_map: Json) -> list[str]:
        """Those of a whole mounted ConfigMap that the finder would not pass over."""
        if name not in self._keys_to_search:
            files = self.files_of(name, config_map).items()
            self._keys_to_search[name] = [key for key, text in files if self._may_hold_sites(key, text)]
        return self._keys_to_search[name]

    def _decoded(self, encoded: str) -> str:
        self._budget.spend(200 + len(encoded) // 64)
        try:
            decoded = decode(a2b_base64(encoded))
        except ValueError:
            return ""
        return decoded.text if decoded else ""

    def _may_hold_sites(self, name: str, text: str) -> bool:
        if (found := self._scanned.get((name, text))) is None:
            self._budget.spend(5 + (len(name) + len(text)) // (100 if text.isascii() else 25))
            found = self._scanned[name, text] = find.may_hold_sites(name, text, self.declared)
        return found

    def _search(self, kind: str, name: str, text: str, search: Callable[[], list[Site]]) -> SearchResult:
        if not self._may_hold_sites(name, text):
            return _NOTHING
        key = (kind, name, text)
        if key not in self._results:
            self._budget.spend(5)
            try:
                self._results[key] = self._parse(key, search)
            except _ShareSpentError:
                problem = f"it is beyond what admission reads for one Pod ({MAX_PARSED_CHARACTERS >> 10} KiB)"
                self._results[key] = SearchResult(
                    [], problem, is_too_long=True, mentions_gpu=_mentions_gpu(text)
                )
        return self._results[key]

    def _parse(self, key: tuple[str, str, str], search: Callable[[], list[Site]]) -> SearchResult:
        kind, name, text = key
        if len(text) > self._characters_left:
            raise _ShareSpentError
        self._characters_left -= len(text)
        identity = (kind, name, len(text), hash(text), self.declared)
        if known := _remembered.get(identity):
            self._spend(known[1])
            return known[0]
        work_before, metered = self._work_left, work.METER.set(self._spend)
        try:
            self._spend(20)
            result = SearchResult(search())
        except ConfigError as error:
            result = SearchResult([], str(error), mentions_gpu=_mentions_gpu(text))
        finally:
            work.METER.reset(metered)
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        if _is_small(identity, result):
            _remembered[identity] = result, work_before - self._work_left
        return result

    def _spend(self, units: int) -> None:
        self._budget.spend(min(units, self._work_left))
        if units > self._work_left:
            self._work_left = 0
            raise _ShareSpentError
        self._work_left -= units


def _is_small(identity: tuple[object, ...], result: SearchResult) -> bool:
    entries = sum(1 + len(site.entries) + (len(site.key) + len(site.target)) // 256 for site in result.sites)
    return entries <= 64 and len(str(identity)) <= 1024


def _mentions_gpu(text: str) -> bool:
    lower = text.lower()
    return "gpu" in lower or "cuda" in lower
