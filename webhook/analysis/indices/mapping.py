"""One map for all the indices that a container names."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from webhook.analysis.indices import inner_lists
from webhook.analysis.indices.sites import REWRITTEN, Role, Site
from webhook.model.errors import UserError

Table = dict[int, int]
_TILES_PER_CARD = 2


class NoFreeGpuError(UserError):
    """An index turned up after the map had given out every GPU."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.cause = cause
        self.fix = fix


class NamedSites(NamedTuple):
    """Those of a file, a variable or a command line."""

    name: str
    sites: Sequence[Site]
    is_file: bool = True


class IndexMap(NamedTuple):
    gpus: int
    granted: Table  # for indices that count among the container's GPUs
    visible: int | None = None  # how many GPUs CUDA_VISIBLE_DEVICES leaves the files, where it is set
    within: Table = {}  # noqa: RUF012 - never changed; for indices that count among those
    by_scripts: bool = False  # only scripts among the files set that list

    def moves(self, number: int) -> bool:
        """Whether a file that names this index would be wrong without a patch."""
        table = self.granted if self.visible is None else self.within
        return self.visible != 0 and (
            number >= (self.visible or self.gpus) or table.get(number, number) != number
        )

    def moves_any(self, sites: Iterable[Site]) -> bool:
        return any(self.moves(number) for site in sites if site.role in REWRITTEN for number in site.numbers)


class Change(NamedTuple):
    site: Site
    table: Table

    @property
    def after(self) -> list[int]:
        numbers = [self.table[number] for number in self.site.numbers]
        return list(dict.fromkeys(numbers)) if self.site.is_set else numbers

    def __str__(self) -> str:
        return f"{self.site.key} {spell(self.site.numbers)} -> {spell(self.after)}"


class Doubt(NamedTuple):
    """A site that was left alone and may be wrong."""

    document: int
    site: Site


class Decision(NamedTuple):
    map: IndexMap
    changes: list[list[Change]]  # for each document
    doubts: list[Doubt]
    shared: list[int]  # the indices, if there were more of them than GPUs
    counts: list[str]  # the keys of the counts that no longer fit then


def spell(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers[:16])) + (",..." if len(numbers) > 16 else "")


def logical(numbers: Iterable[int], gpus: int) -> Table:
    distinct = sorted(set(numbers))
    if not distinct or distinct[-1] < gpus:
        return {number: number for number in distinct}
    return {number: position % gpus for position, number in enumerate(distinct)}


def extended(table: Table, numbers: Iterable[int], gpus: int) -> Table:
    """Gives each index that the table lacks a GPU that it left free."""
    new = sorted(set(numbers) - table.keys())
    if gpus == 1:
        return table | dict.fromkeys(new, 0)
    taken = set(table.values())
    if all(number < gpus and number not in taken for number in new):
        return table | {number: number for number in new}
    free = [gpu for gpu in range(min(gpus, len(taken) + len(new))) if gpu not in taken]
    if len(new) > len(free):
        others = spell(sorted([*table, *new[: len(free)]]))
        raise NoFreeGpuError(
            f"no GPU is free for index {spell(new[len(free) :])}: indices {others} take all {gpus}",
            f"ask for more GPUs, or name at most {gpus} in the env, args and files together",
        )
    return table | dict(zip(new, free, strict=False))


def decide(documents: Sequence[NamedSites], gpus: int, earlier: IndexMap | None = None) -> Decision:
    """`earlier` is a map that has been applied to the env and args, and that the files must follow."""
    return _Decider(_linked(documents), gpus, earlier).decision()


def follow(handler: Sequence[Site], app: Sequence[NamedSites], index_map: IndexMap) -> Decision:
    """For a probe or a hook, which is document 0. It takes the app's map, and has no say in it.

    It inherits the lists in the container's env, but none that the app's script or files set.
    """
    lists = [site for site in _in_env(app) if site.role == Role.VISIBLE]
    documents = [NamedSites("", sites, is_file=False) for sites in (handler, lists)]
    return _Decider(_linked(documents), index_map.gpus, None, index_map).decision()


def _in_env(documents: Sequence[NamedSites]) -> list[Site]:
    return [site for each in documents if not each.is_file for site in each.sites if not site.in_command]


def _linked(documents: Sequence[NamedSites]) -> list[NamedSites]:
    inherited = inner_lists.lists_in(_in_env(documents))
    return [each._replace(sites=inner_lists.linked(each.sites, inherited)) for each in documents]


class _Decider:
    """Sorts the sites by the list that they count within: None for the granted GPUs, else its length."""

    def __init__(
        self,
        documents: Sequence[NamedSites],
        gpus: int,
        earlier: IndexMap | None,
        followed: IndexMap | None = None,
    ) -> None:
        self.given = {followed.visible: followed.within, None: followed.granted} if followed else {}
        self.documents = documents
        self.gpus = gpus
        self.earlier = earlier
        self.tables: dict[int | None, Table] = {}
        self.lengths: dict[int, int] = {}
        self.lists = [
            (number, site)
            for number, document in enumerate(documents)
            for site in document.sites
            if site.role == Role.VISIBLE
        ]
        self.inherited = earlier.visible if earlier else None
        self.setters = {number for number, _ in self.lists}
        self.is_set_for_all = any(not site.in_command for _, site in self.lists)
        self.by_scripts = (self.inherited is None or bool(earlier and earlier.by_scripts)) and all(
            site.in_command and documents[number].is_file for number, site in self.lists
        )
        self.is_narrowed = bool(self.lists) or self.inherited is not None
        self.visible: int | None = None

    def decision(self) -> Decision:
        sites = [(n, site) for n, document in enumerate(self.documents) for site in document.sites]
        sure = [(n, site) for n, site in sites if site.role in REWRITTEN]
        self._build(None, [(n, site) for n, site in sure if not self._is_narrowed(n, site)])
        self._measure_lists()
        by_length: dict[int | None, list[tuple[int, Site]]] = {self.visible: []}
        for number, site in sure:
            by_length.setdefault(self._length(number, site), []).append((number, site))
        for length, members in by_length.items():
            if length:
                self._build(length, members)

        changes: list[list[Change]] = [[] for _ in self.documents]
        for number, site in sure:
            length = self._length(number, site)
            if length != 0 and not self._is_settled(number, site, length):
                table = self.tables[length]
                if any(table[index] != index for index in site.numbers):
                    changes[number].append(Change(site, table))
        folded = [table for table in self.tables.values() if len(set(table.values())) < len(table)]
        room = len(set(folded[0].values())) if folded else self.gpus
        counts = [
            site.key for _, site in sites if site.role == Role.COUNT and max(site.numbers, default=0) > room
        ]
        is_shared = any(changes) and (counts or any(self._shares(*each) for each in by_length.items()))
        shared = sorted(folded[0]) if folded and is_shared else []
        within = self.tables.get(self.visible, {}) if self.visible else {}
        return Decision(
            IndexMap(
                self.gpus, self.tables[None], self.visible, within, self.by_scripts and self.is_narrowed
            ),
            changes,
            [Doubt(number, site) for number, site in sites if self._is_doubtful(number, site)],
            shared,
            list(dict.fromkeys(counts)) if shared else [],
        )

    def _shares(self, length: int | None, members: list[tuple[int, Site]]) -> bool:
        """Whether two users now meet on one GPU. A set that names them all is only cut short."""
        table = self.tables.get(length, {})
        parts = [site for _, site in members if not (site.is_set and len(site.numbers) == len(table))]
        named = {index for site in parts for index in site.covered if index in table}
        return len({table[index] for index in named}) < len(named)

    def _is_narrowed(self, document: int, site: Site) -> bool:
        if site.role in (Role.VISIBLE, Role.GRANTED):
            return False
        if site.within is None and site.in_command and document in self.setters:
            # A command may inherit a list from further out, but not from a command beside it.
            return not self.by_scripts if self.documents[document].is_file else self.is_set_for_all
        return site.within is not None or self.is_narrowed

    def _length(self, document: int, site: Site) -> int | None:
        if not self._is_narrowed(document, site):
            return None
        if site.within and site.within.role != Role.VISIBLE:
            return min(len(set(site.within.numbers)), self._length(document, site.within) or self.gpus)
        return self.lengths.get(id(site.within), self.gpus) if site.within else self.visible

    def _is_settled(self, document: int, site: Site, length: int | None) -> bool:
        """Mapping the env or args twice would move them again: {1,2} is {0,1}, and 1 is then 0."""
        is_mapped = self.earlier is not None and not self.documents[document].is_file
        return is_mapped and all(number < (length or self.gpus) for number in site.numbers)

    def _build(self, length: int | None, members: list[tuple[int, Site]]) -> None:
        numbers = [i for n, site in members if not self._is_settled(n, site, length) for i in site.covered]
        if self.earlier and length in (None, self.visible):
            table = self.earlier.granted if length is None else self.earlier.within
            self.tables[length] = extended(table, numbers, length or self.gpus)
        else:
            given = self.given.get(length, {})
            self.tables[length] = logical(set(numbers) - given.keys(), length or self.gpus) | given

    def _measure_lists(self) -> None:
        lengths = [] if self.inherited is None else [self.inherited]
        for number, site in self.lists:
            if site.target:
                length = self.gpus
            elif self._is_settled(number, site, None):
                length = len(set(site.numbers))
            else:
                length = len({self.tables[None][index] for index in site.numbers})
            self.lengths[id(site)] = length
            # A script among the files may never run, so its list narrows only its own commands.
            lengths.append(self.gpus if site.in_command and self.documents[number].is_file else length)
        self.visible = max(lengths, default=None)

    def _is_doubtful(self, document: int, site: Site) -> bool:
        if site.role == Role.TILES:
            return max(site.numbers, default=0) >= _TILES_PER_CARD * self.gpus
        if site.role not in (Role.UNSURE, Role.OPAQUE):
            return site.role == Role.UUID
        length = self._length(document, site)
        table = self.tables.get(length, {})
        is_mapped = self.earlier is not None and not self.documents[document].is_file
        return length != 0 and any(
            number >= (length or self.gpus) or (not is_mapped and table.get(number, number) != number)
            for number in site.numbers
        )
