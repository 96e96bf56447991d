"""A script's own variables, whose use says more than their name."""

import re
from functools import cached_property

from webhook.analysis.indices.sites import Role, Site

_FEEDS_AN_INDEX = re.compile(r'(?i:gpu|cuda|device)[\w-]{0,20}+[ =:]"?\$\{?(\w++)')
_READ_BY_ENTRY = re.compile(r'\bin "?\$\{?(\w++)|\$\{(\w++)\[[^@*]')


class ScriptVariables:
    def __init__(self, script: str) -> None:
        self.script = script

    def weighed(self, site: Site) -> Site:
        """The site of an assignment, corrected by how the script uses it."""
        name = site.key
        only_ends_like_an_index = name.islower() and not name.startswith(("gpu", "cuda", "dev"))
        if only_ends_like_an_index and name not in self._feeding:
            return site._replace(role=Role.UNSURE)
        # A loop over the entries must run as often as before.
        return site._replace(is_set=False) if name in self._read_by_entry else site

    @cached_property
    def _feeding(self) -> set[str]:
        return set(_FEEDS_AN_INDEX.findall(self.script))

    @cached_property
    def _read_by_entry(self) -> set[str]:
        return {name for names in _READ_BY_ENTRY.findall(self.script) for name in names}
