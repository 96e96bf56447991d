"""A config file from bytes to bytes, and the DeepStream configs that it refers to."""

import posixpath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webhook.analysis.indices import find, messages, splice
from webhook.analysis.indices.mapping import Change, Decision, NamedSites
from webhook.analysis.indices.sites import MAX_BYTES, ConfigError, Role, Site
from webhook.model.text.encoding import Decoded, decode


class ConfigFile(NamedTuple):
    path: str
    data: bytes
    decoded: Decoded | None  # None for a binary file, which is skipped
    sites: list[Site]

    @property
    def document(self) -> NamedSites:
        return NamedSites(self.path, self.sites)

    def patched(self, changes: list[Change]) -> bytes:
        if not (changes and self.decoded):
            return self.data
        return self.decoded.encode(splice.apply(self.decoded.text, changes))

    def lines(self, sites: Iterable[Site]) -> list[int]:
        """The line of each site; they must come in the order of the text."""
        text = self.decoded.text if self.decoded else ""
        newline = "\n" if "\n" in text else "\r"
        numbers, line, position = [], 1, 0
        for site in sites:
            line += text.count(newline, position, site.start)
            position = site.start
            numbers.append(line)
        return numbers

    def doubts(self, decision: Decision, document: int, how_to_declare: str) -> Iterator[str]:
        """A line for each site that was left alone. `document` is this file's place in the decision."""
        sites = [doubt.site for doubt in decision.doubts if doubt.document == document]
        for line, site in zip(self.lines(sites), sites, strict=True):
            cause, fix = messages.doubt_and_fix(site, decision.map.gpus, how_to_declare)
            yield f"{self.path}:{line}: {cause}; {fix}"


def load(path: str, data: bytes, declared: tuple[str, ...] = (), language: str | None = None) -> ConfigFile:
    try:
        if len(data) > MAX_BYTES:
            raise ConfigError(f"it is larger than {MAX_BYTES >> 20} MiB, which is the limit for a config")
        decoded = decode(data)
        sites = find.in_file(path, decoded.text, declared, language) if decoded else []
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return ConfigFile(path, data, decoded, sites)


def references(real_path: str, sites: Iterable[Site]) -> list[tuple[str, Site]]:
    """DeepStream resolves these against the real path of the file that names them."""
    folder = posixpath.dirname(real_path)
    return [
        (posixpath.normpath(posixpath.join(folder, target.strip())), site)
        for site in sites
        if site.role == Role.REFERENCE
        for target in site.target.split(";")
        if target.strip()
    ]
