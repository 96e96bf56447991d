"""Everything in which one container may name a GPU, as far as admission can see it."""

from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from webhook.admission.init_step.mounts import Mount, Mounts, mounts_of, owner, shown_keys
from webhook.admission.init_step.names import CONFIG_FILES
from webhook.admission.rules import config_maps
from webhook.admission.rules.rule import Context
from webhook.analysis.commands.command_lines import CommandLine, handlers_of, startup_of
from webhook.analysis.fit.whole_node import holds_whole_node
from webhook.analysis.indices import find, keys, telltales
from webhook.analysis.indices.searches import Searches, SearchResult, as_text
from webhook.analysis.indices.sites import Role, Site
from webhook.model.gpu.bypasses import RUNTIME_VARIABLES, VISIBLE_DEVICES
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, Json, Pod, config_map_sources, dotted

_ISOLATION_VARIABLES = ("NVIDIA_VISIBLE_DEVICES", "NVIDIA_MIG_", "NVIDIA_IMEX_", *RUNTIME_VARIABLES.prefixes)
_MOST_UNSEARCHED_TOLD = 5


class PlaceKind(Enum):
    ARGUMENTS = auto()
    HANDLER = auto()  # the command of a probe or a lifecycle hook
    LITERAL = auto()  # an env entry with its own value
    BORROWED = auto()  # a variable whose value is in a ConfigMap
    FILE = auto()


class Place(NamedTuple):
    kind: PlaceKind
    name: str  # of a variable or a handler, or a file's path
    text: str
    sites: list[Site]
    position: int | None = None  # in env
    config_map: str = ""
    key: str = ""  # in that ConfigMap
    line: CommandLine | None = None

    def __str__(self) -> str:
        is_variable = self.kind in (PlaceKind.LITERAL, PlaceKind.BORROWED)
        where = "env" if is_variable else self.name or "the command line"
        return f'{where} (ConfigMap "{self.config_map}")' if self.config_map else where


class Places:
    def __init__(
        self, pod: Pod, container: Container, context: Context, searches: Searches, listed: list[str]
    ) -> None:
        self.pod = pod
        self.container = container
        self.context = context
        self.searches = searches
        self.listed = listed
        self.found: list[Place] = []
        self.findings: list[Finding] = []
        """Of what could not be searched."""
        self._unread: set[str] = set()
        self._unsearched: set[str] = set()
        variables = self._variables()
        for variable in variables:
            self._add(variable, searches.in_variable(variable.name, variable.text))
        for mount in self.mounts if pod.config_map_volumes else ():
            for reference in config_map_sources(mount.volume):
                self._search_files(mount, reference)
        self._search_command_line()
        self._search_handlers()
        if self.found:
            self._follow_variables(variables)

    @cached_property
    def mounts(self) -> Mounts:
        return mounts_of(self.pod, self.container)

    def _warn(self, field: str, cause: str, fix: str, *, unchecked: bool = False) -> None:
        path = (*self.container.path, field)
        self.findings.append(Finding(Severity.WARN, self.container, path, cause, fix, unchecked=unchecked))

    def _config_map(self, reference: Json, field: str) -> Json:
        name = reference.get("name") or ""
        found = self.context.facts.objects.get(config_maps.need_of(self.pod, name))
        if found is not None and found is not config_maps.WITHHELD:
            return found
        if name and name not in self._unread and config_maps.has_known_count(self.container):
            self._report_unread(name, field, is_optional=bool(reference.get("optional")))
        return {}

    def _report_unread(self, name: str, field: str, *, is_optional: bool) -> None:
        facts, need = self.context.facts, config_maps.need_of(self.pod, name)
        is_late = facts.is_live and need not in facts.objects
        if is_late:
            state, fix = "could not be read in time", "try again"
        elif facts.objects.get(need) is config_maps.WITHHELD:
            state, fix = "may not be read by gpu-warden", "make sure that it counts GPUs from 0"
        elif is_optional:
            return
        elif facts.is_live:
            state, fix = "does not exist yet", "create it before the Pod"
        else:
            state, fix = "is not in sight", "pass it to `gpu-warden check` along with the Pod"
        self._unread.add(name)
        cause = f'ConfigMap "{name}" {state}, so its GPU indices were not checked'
        self._warn(field, cause, fix, unchecked=facts.is_live)
        self.findings[-1].lapses = is_late  # /mutate has read it
        # Files often leave it to a script or a chart, which is seldom worth a warning.
        self.findings[-1].routine = not (facts.is_live or self._sees_others_cards())
        # A workload is never patched. Each of its Pods gets a read of its own.
        if is_late and self.pod.workload is None:
            self.findings[-1].severity, self.findings[-1].retry = Severity.DENY, True

    def _sees_others_cards(self) -> bool:
        """As it is written. Its config may then count as the node does."""
        container, context = self.container, self.context
        is_open = container.privileged or bool(container.positions(VISIBLE_DEVICES))
        return is_open and not holds_whole_node(self.pod, container, context.facts.fleet, context.policy)

    def _variables(self) -> list[Place]:
        """The value that each variable ends up with: env beats envFrom, and the last of a name wins."""
        references = [
            (source.get("prefix") or "", source.get("configMapRef") or {})
            for source in self.container.raw.get("envFrom") or ()
        ]
        final: dict[str, Place] = {}
        for prefix, reference in references:
            data = self._config_map(reference, "envFrom").get("data") or {}
            for key, text in data.items():
                name = prefix + key
                final[name] = Place(PlaceKind.BORROWED, name, as_text(text), [], None, reference["name"], key)
        for position, (name, entry) in enumerate(
            zip(self.container.env_names, self.container.env, strict=True)
        ):
            origin = entry.get("valueFrom")
            if not origin:
                final[name] = Place(PlaceKind.LITERAL, name, entry.get("value") or "", [], position)
            elif reference := origin.get("configMapKeyRef"):
                key = reference.get("key")
                text = (self._config_map(reference, "env").get("data") or {}).get(key)
                if text is not None or name not in final:
                    value, config_map = "?" if text is None else as_text(text), reference.get("name") or ""
                    final[name] = Place(PlaceKind.BORROWED, name, value, [], position, config_map, key)
            else:
                final[name] = Place(PlaceKind.LITERAL, name, "?", [], position)
                if origin.get("secretKeyRef") and keys.kind_of(keys.name_of(name)) == keys.KeyKind.SURE:
                    self._warn(
                        "env", f"{name} comes from a Secret, which is never read", "count its GPUs from 0"
                    )
        return [place for name, place in final.items() if not name.startswith(_ISOLATION_VARIABLES)]

    def _search_command_line(self) -> None:
        startup = startup_of(self.container)
        if startup.parsed:
            place = Place(PlaceKind.ARGUMENTS, "", startup.source, [], line=startup)
            self._add(place, self.searches.in_arguments(startup.source, startup.parsed))
        else:  # one warning speaks for every rule that reads it
            cause = (
                "its command line is longer or more deeply nested than admission reads for one Pod, so its "
                "GPU indices, GPU count, shared memory and driver libraries were not checked"
            )
            field = "args" if self.container.raw.get("args") else "command"
            self._warn(field, cause, "move the script to a file", unchecked=True)

    def _search_handlers(self) -> None:
        for path, line in handlers_of(self.container).items():
            if telltales.found_in("", line.text, self.searches.declared):
                place = Place(PlaceKind.HANDLER, dotted(path[:-2]), line.source, [], line=line)
                too_long = SearchResult([], "it is beyond what admission reads for one Pod")
                parsed = line.parsed
                self._add(place, self.searches.in_arguments(line.source, parsed) if parsed else too_long)

    def _search_files(self, mount: Mount, reference: Json) -> None:
        name, config_map = reference["name"], self._config_map(reference, "volumeMounts")
        if not config_map:
            return
        files = self.searches.files_of(name, config_map)
        is_whole = not (reference.get("items") or (mount.raw.get("subPath") or "").strip("./"))
        whole = self.searches.keys_to_search(name, config_map) if is_whole else ()
        for key, path in shown_keys(mount, reference, whole):
            if (text := files.get(key)) and owner(self.mounts, path) is mount:
                result = self.searches.in_file(path.rpartition("/")[2], text)
                self._add(Place(PlaceKind.FILE, path, text, [], None, name, key), result)

    def _add(self, place: Place, result: SearchResult) -> None:
        if result.sites:
            self.found.append(place._replace(sites=result.sites))
        elif result.problem and place.text not in self._unsearched:
            self._report_unsearched(place, result)

    def _report_unsearched(self, place: Place, result: SearchResult) -> None:
        is_listed = place.name in self.listed
        if len(self._unsearched) >= _MOST_UNSEARCHED_TOLD or not (
            result.mentions_gpu or place.kind != PlaceKind.FILE or is_listed
        ):
            return
        if place.kind != PlaceKind.FILE:
            cause = f"the GPU indices in {place.name or place} were not checked: {result.problem}"
            field = place.name.partition(".")[0] if place.line else "env"
            self._warn(field or "args", cause, "count them from 0", unchecked=True)
        elif not result.is_too_long:
            self._warn("volumeMounts", f"{place} cannot be patched: {result.problem}", "correct the file")
        elif is_listed:  # the init step reads it
            return
        else:
            cause = f"{place} was not checked for GPU indices: {result.problem}"
            self._warn("volumeMounts", cause, f"list it in the annotation {CONFIG_FILES}", unchecked=True)
        self._unsearched.add(place.text)

    def _follow_variables(self, variables: list[Place]) -> None:
        """`--gpu-id=$(N)`: N may have other uses, so it draws a warning and stays."""
        sites = [site for place in self.found for site in place.sites]
        wanted = {site.target for site in sites if site.role in (Role.VARIABLE, Role.VISIBLE) and site.target}
        wanted -= {
            place.name for place in self.found if place.sites[0].role not in (Role.COUNT, Role.VARIABLE)
        }
        for place in variables if wanted else ():
            if place.name in wanted and len(place.text) < 256:
                as_index = find.in_variable(place.name, place.text, (place.name,))
                doubtful = [site._replace(role=Role.UNSURE) for site in as_index if site.entries]
                self.found += [place._replace(sites=doubtful)] if doubtful else []
