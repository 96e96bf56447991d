"""Everything in which one container may name a GPU, as far as admission can see it."""

import re
from binascii import a2b_base64
from collections.abc import Callable
from typing import NamedTuple

from webhook.gpu.bypasses import RUNTIME_VARIABLES
from webhook.indices import find, keys
from webhook.indices.sites import ConfigError, Role, Site
from webhook.overlay.mounts import Mount, mounts_of, owner, shown_keys
from webhook.overlay.names import CONFIG_FILES
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Container, FieldPath, Json, Pod, config_map_sources
from webhook.reading.text import decode
from webhook.rules.rule import Facts

# Parsing holds up every other review, so one Pod gets only so much of it.
MAX_PARSED_CHARACTERS = 256 * 1024

ARGUMENTS = "arguments"
LITERAL = "literal"  # an env entry with its own value
BORROWED = "borrowed"  # a variable whose value is in a ConfigMap
FILE = "file"

_ISOLATION_VARIABLES = ("NVIDIA_VISIBLE_DEVICES", "NVIDIA_MIG_", "NVIDIA_IMEX_", *RUNTIME_VARIABLES.prefixes)
_remembered: dict[tuple[object, ...], list[Site] | str] = {}


class Place(NamedTuple):
    kind: str
    name: str  # of a variable, or a file's path
    text: str
    sites: list[Site]
    position: int | None = None  # in env
    config_map: str = ""

    @property
    def place(self) -> str:
        where = {ARGUMENTS: "the command line", FILE: self.name}.get(self.kind, "env")
        return f'{where} (ConfigMap "{self.config_map}")' if self.config_map else where


class ParseAllowance:
    def __init__(self) -> None:
        self.left = MAX_PARSED_CHARACTERS


class Places:
    def __init__(
        self,
        pod: Pod,
        container: Container,
        facts: Facts,
        declared: tuple[str, ...],
        listed: list[str],
        budget: ParseAllowance,
    ) -> None:
        self.pod = pod
        self.container = container
        self.facts = facts
        self.declared = declared
        self.listed = listed
        self.budget = budget
        self.found: list[Place] = []
        self.warnings: list[Finding] = []
        self._unread: set[str] = set()
        variables = self._variables()
        self.found += filter(None, map(self._search_variable, variables))
        self.mounts = mounts_of(pod, container) if container.raw.get("volumeMounts") else []
        for mount in self.mounts:
            for source in config_map_sources(mount.volume):
                self._search_files(mount, source)
        self._search_arguments()
        if self.found:
            self._follow_variables(variables)

    def _warn(self, field: str, cause: str, fix: str) -> None:
        path: FieldPath = (*self.container.path, field)
        self.warnings.append(Finding(Severity.WARN, self.container, path, cause, fix))

    def _config_map(self, reference: Json, field: str) -> Json:
        name = reference.get("name") or ""
        need = ("ConfigMap", self.pod.namespace, name)
        found = self.facts.objects.get(need)
        # With an unknown count nothing is rewritten anyway, and KAI makes its ConfigMaps only later.
        is_counted = self.container.grant is not None and self.container.grant.count is not None
        if found is None and name and is_counted and name not in self._unread:
            if not self.facts.has_cluster:
                state, fix = "is not in sight", "pass it to `gpu-warden check` along with the Pod"
            elif need in self.facts.objects:
                state, fix = "does not exist yet", "create it before the Pod"
            else:
                state, fix = "could not be read in time", "recreate the Pod if it names a GPU other than 0"
            if not reference.get("optional") or (self.facts.has_cluster and need not in self.facts.objects):
                self._unread.add(name)
                self._warn(field, f'ConfigMap "{name}" {state}, so its GPU indices were not checked', fix)
        return found or {}

    def _search(self, name: str, text: str, search: Callable[[], list[Site]]) -> list[Site] | str:
        """The sites, or why there are none. A job's Pods bring the same texts, so the answer is kept."""
        if len(text) > self.budget.left:
            return f"it is beyond the {MAX_PARSED_CHARACTERS >> 10} KiB that admission reads for one Pod"
        self.budget.left -= len(text)
        key = (name, len(text), hash(text), self.declared)
        answer = _remembered.get(key)
        if answer is None:
            try:
                answer = search()
            except ConfigError as error:
                answer = str(error)
            if len(_remembered) >= 256:
                _remembered.clear()
            if len(answer) <= 128 and len(name) <= 256:
                _remembered[key] = answer
        return answer

    def _variables(self) -> list[Place]:
        """The value that each variable ends up with: env beats envFrom, and the last of a name wins."""
        final: dict[str, Place] = {}
        for source in self.container.raw.get("envFrom") or ():
            reference = source.get("configMapRef") or {}
            for key, text in (self._config_map(reference, "envFrom").get("data") or {}).items():
                name = (source.get("prefix") or "") + key
                final[name] = Place(BORROWED, name, _text(text), [], None, reference["name"])
        for position, (name, entry) in enumerate(
            zip(self.container.env_names, self.container.env, strict=True)
        ):
            origin = entry.get("valueFrom")
            if not origin:
                final[name] = Place(LITERAL, name, entry.get("value") or "", [], position)
            elif reference := origin.get("configMapKeyRef"):
                text = (self._config_map(reference, "env").get("data") or {}).get(reference.get("key"))
                if text is not None or name not in final:
                    value = "?" if text is None else _text(text)
                    final[name] = Place(BORROWED, name, value, [], position, reference.get("name") or "")
            else:
                final[name] = Place(LITERAL, name, "?", [], position)
                if origin.get("secretKeyRef") and keys.kind_of(keys.name_of(name)) == keys.KeyKind.SURE:
                    self._warn(
                        "env", f"{name} comes from a Secret, which is never read", "count its GPUs from 0"
                    )
        return [source for name, source in final.items() if not name.startswith(_ISOLATION_VARIABLES)]

    def _search_variable(self, source: Place) -> Place | None:
        name, text = source.name, source.text
        if not find.may_hold_sites(name, text, self.declared):
            return None
        sites = self._search(f"${name}", text, lambda: find.in_variable(name, text, self.declared))
        if isinstance(sites, str):
            self._warn("env", f"the GPU indices in {name} were not checked: {sites}", "count them from 0")
            return None
        return source._replace(sites=sites) if sites else None

    def _search_arguments(self) -> None:
        lists = (self.container.raw.get(key) or () for key in ("command", "args"))
        text = find.join_arguments(*lists)
        # Once anything names a GPU, the counts in the command line matter too.
        if not find.may_hold_sites("", text, self.declared):
            return
        sites = self._search("", text, lambda: find.in_arguments(text, self.declared))
        if isinstance(sites, str):
            self._warn(
                "args", f"the GPU indices in the command line were not checked: {sites}", "count them from 0"
            )
        elif sites:
            self.found.append(Place(ARGUMENTS, "", text, sites))

    def _search_files(self, mount: Mount, reference: Json) -> None:
        config_map = self._config_map(reference, "volumeMounts")
        plain, binary = config_map.get("data") or {}, config_map.get("binaryData") or {}
        for key, path in shown_keys(mount, reference, [*plain, *binary]):
            text = _text(plain[key]).removeprefix("\ufeff") if key in plain else _binary_text(binary.get(key))
            if text and find.may_hold_sites(key, text, self.declared) and owner(self.mounts, path) is mount:
                self._search_file(Place(FILE, path, text, [], None, reference["name"]))

    def _search_file(self, source: Place) -> None:
        path, text = source.name, source.text
        sites = self._search(path, text, lambda: find.in_file(path, text, self.declared))
        if isinstance(sites, list):
            if sites:
                self.found.append(source._replace(sites=sites))
        elif sites.startswith("it is beyond"):
            if path not in self.listed and re.search("gpu|cuda", text.lower()):
                cause = f"{source.place} was not checked for GPU indices: {sites}"
                self._warn("volumeMounts", cause, f"list it in the annotation {CONFIG_FILES}")
        elif path in self.listed or re.search("gpu|cuda", text.lower()):
            self._warn("volumeMounts", f"{source.place} cannot be patched: {sites}", "correct the file")

    def _follow_variables(self, variables: list[Place]) -> None:
        """`--gpu-id=$(N)`: N may have other uses, so it draws a warning and stays."""
        sites = [site for source in self.found for site in source.sites]
        wanted = {site.target for site in sites if site.role in (Role.VARIABLE, Role.VISIBLE) and site.target}
        wanted -= {
            source.name for source in self.found if source.sites[0].role not in (Role.COUNT, Role.VARIABLE)
        }
        for source in variables if wanted else ():
            if source.name in wanted and len(source.text) < 256:
                as_index = find.in_variable(source.name, source.text, (source.name,))
                doubtful = [site._replace(role=Role.UNSURE) for site in as_index if site.entries]
                self.found += [source._replace(sites=doubtful)] if doubtful else []


def _text(value: object) -> str:
    """A ConfigMap in a file has been through no validation."""
    return value if isinstance(value, str) else "" if value is None else str(value)


def _binary_text(encoded: object) -> str:
    """kubectl puts a UTF-16 or Latin-1 file under binaryData."""
    try:
        decoded = decode(a2b_base64(_text(encoded)))
    except (ValueError, ConfigError):
        return ""
    return decoded.text if decoded else ""
