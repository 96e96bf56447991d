"""Turns one container's map into edits and warnings."""

import re
from collections.abc import Iterator

from webhook.admission.init_step import plan
from webhook.admission.init_step.arguments import stored_map
from webhook.admission.init_step.containers import obstacle
from webhook.admission.init_step.mounts import owner, step_of
from webhook.admission.init_step.names import HOW_TO_DECLARE, step_name
from webhook.admission.rules.config_maps import need_of
from webhook.admission.rules.indices.sources import Place, PlaceKind, Places
from webhook.admission.rules.isolation.visible_devices import no_gpu_env
from webhook.admission.rules.readers import planned
from webhook.admission.rules.rule import Context
from webhook.analysis.commands import command_lines
from webhook.analysis.indices import messages, splice
from webhook.analysis.indices.mapping import (
    Change,
    Decision,
    IndexMap,
    NamedSites,
    NoFreeGpuError,
    decide,
    follow,
    spell,
)
from webhook.analysis.indices.sites import REWRITTEN, Role, Site
from webhook.model.gpu.names import STANDARD
from webhook.model.pod.annotations import LONGEST_RECORD, NOTABLE
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, FieldPath, Pod
from webhook.model.pod.unvalidated import dig, integer

_ONLY_INDICES = r"(?i)(?:[-0-9,;\s\[\]()\"']|(?:cuda|gpu|rocm):?|cpu|auto)*+"
_MOST_TOLD = 3


def _few(phrases: list[str]) -> str:
    distinct = list(dict.fromkeys(phrases))
    more = len(distinct) - _MOST_TOLD
    return ", ".join(distinct[:_MOST_TOLD]) + (f" and {more} more" if more > 0 else "")


def _memo(container: Container) -> str:
    return f"mapped:{container.name}:"


def mapped_for_fewer(pod: Pod, container: Container, gpus: int) -> Iterator[Finding]:
    """Files are patched anew for a higher count, but the indices that stood in env and args are gone."""
    words, memo = (pod.annotations.get(NOTABLE) or "")[:LONGEST_RECORD].split(), _memo(container)
    counts = [integer(word.removeprefix(memo)) for word in words if word.startswith(memo)]
    if (earlier := min(filter(None, counts), default=gpus)) < gpus:
        cause = (
            f"the GPU indices in its env or args were changed when it had {messages.gpus_phrase(earlier)}, "
            f"and cannot be restored now that it has {gpus}"
        )
        fix = f"ask for all {gpus} in the manifest itself"
        yield Finding(Severity.WARN, container, container.path, cause, fix)


class Repair:
    def __init__(self, pod: Pod, container: Container, context: Context, sources: Places, gpus: int) -> None:
        self.pod = pod
        self.container = container
        self.context = context
        self.sources = sources
        self.gpus = gpus  # 0 if unknown
        self._is_fixable = False

    def findings(self) -> Iterator[Finding]:
        if not self.gpus:
            yield from self._unknown_count()
            return
        step, earlier = step_of(self.pod, self.container), None
        if step:
            earlier = stored_map(step.raw.get("args") or (), self.gpus)
        found = [source for source in self.sources.found if source.kind != PlaceKind.HANDLER]
        documents = [self._document(source) for source in found]
        try:
            decision = decide(documents, self.gpus, earlier)
        except NoFreeGpuError as error:
            yield self._warning(self.container.path, error.cause, error.fix)
            return
        # `check --fix` may write the new indices only if it can write all of them, and none are merged.
        self._is_fixable = not (step or decision.shared or self.sources.listed or self.sources.findings)
        changed = [each for each in zip(found, decision.changes, strict=True) if each[1]]
        doubts = [(found[number], site) for number, site in decision.doubts]
        for source in self.sources.found:
            if source.kind == PlaceKind.HANDLER:
                # The pass that added the step has mapped it already.
                own = follow(source.sites, documents, IndexMap(self.gpus, {}) if earlier else decision.map)
                changed += [(source, own.changes[0])] if own.changes[0] else []
                doubts += [(source, site) for number, site in own.doubts if number == 0]
        files = [each for each in changed if each[0].kind == PlaceKind.FILE]
        for source, changes in changed:
            if source.kind != PlaceKind.FILE:
                yield self._in_the_spec(source, changes)
        if files or self.sources.listed or step:
            yield from self._in_files(decision, files)
        yield from self._doubts(decision, doubts)

    def _warning(self, path: FieldPath, cause: str, fix: str) -> Finding:
        return Finding(Severity.WARN, self.container, path, cause, fix)

    def _path(self, source: Place) -> FieldPath:
        if source.line:
            written = (field for field in reversed(source.line.fields) if dig(self.container.raw, field))
            return self.container.path + next(written)
        return *self.container.path, "volumeMounts" if source.kind == PlaceKind.FILE else "env"

    def _unknown_count(self) -> Iterator[Finding]:
        named = [
            f"{site.key} {spell(site.numbers)} in {source}"
            for source in self.sources.found
            for site in source.sites
            if site.role in REWRITTEN and any(site.numbers)
        ] + self.sources.listed
        if named:
            cause = (
                f"the Pod does not show how many distinct GPUs it gets, so nothing was changed: {_few(named)}"
            )
            yield self._warning(self.container.path, cause, "count its GPUs from 0 yourself")
        for source in self.sources.found:
            for site in [site for site in source.sites if site.role == Role.UUID][:1]:
                yield self._warning(self._path(source), *messages.doubt_and_fix(site, 0, "", str(source)))

    def _document(self, source: Place) -> NamedSites:
        """What we cannot rewrite stays out of the map, or it would shift the rest again on every pass."""
        sites = source.sites
        if self._obstacle(source):
            sites = [site._replace(role=Role.OPAQUE) if site.role in REWRITTEN else site for site in sites]
        return NamedSites(source.name, sites, is_file=source.kind == PlaceKind.FILE)

    def _obstacle(self, source: Place) -> str:
        if source.kind == PlaceKind.BORROWED and not re.fullmatch(_ONLY_INDICES, source.text):
            return f"{source.name} holds more than indices, and a ConfigMap's text is never copied into a Pod"
        if (
            source.kind == PlaceKind.FILE
            and (mount := owner(self.sources.mounts, source.name))
            and mount.expires
        ):
            return "its volume also holds a token, which would expire in a copy"
        return obstacle(self.pod) if source.kind == PlaceKind.FILE else ""

    def _in_the_spec(self, source: Place, changes: list[Change]) -> Finding:
        here = self.container.path
        # This edit replaces that of an earlier rule to the same text, and so must hold it too.
        earlier = planned(self.container).get(source.line.fields if source.line else source.position, ())
        text = splice.apply(source.text, changes, earlier)
        entry = {"name": source.name, "value": text}
        edits: list[Edit]
        if source.line:
            edits = [
                Edit(Action.SET, here + field, after)
                for field, after in zip(source.line.fields, command_lines.split(text), strict=True)
                if after != (dig(self.container.raw, field) or [""])
            ]
        elif source.kind == PlaceKind.LITERAL:
            edits = [Edit(Action.SET, (*here, "env", source.position or 0, "value"), text)]
        elif source.position is None:
            edits = [Edit(Action.INSERT, (*here, "env", 0), entry)]  # first, as later entries may refer to it
        else:
            edits = [Edit(Action.SET, (*here, "env", source.position), entry)]
        path: FieldPath = (*here, "env")
        if source.line:
            path = here if len(edits) > 1 else edits[0].path
        fix = f"change {_few([*map(str, changes)])} in {source}"
        finding = Finding(
            Severity.FIX, self.container, path, f"it has {messages.gpus_phrase(self.gpus)}", fix, edits
        )
        finding.memo = f"{_memo(self.container)}{self.gpus}"
        if source.kind == PlaceKind.BORROWED:
            finding.config_texts = self._corrected([(source, changes)])
        elif self._is_fixable:
            finding.suggestion = edits
        return finding

    def _corrected(self, changed: list[tuple[Place, list[Change]]]) -> dict[tuple[str, str], str] | None:
        """The ConfigMaps' new texts. None if one is under binaryData, or is mapped in two ways."""
        if not self._is_fixable:
            return None
        texts: dict[tuple[str, str], str] = {}
        for source, changes in changed:
            config_map = self.context.facts.objects[need_of(self.pod, source.config_map)] or {}
            written = (config_map.get("data") or {}).get(source.key)
            if not isinstance(written, str):
                return None
            text = written.removesuffix(source.text) + splice.apply(source.text, changes)  # keeps a BOM
            if texts.setdefault((source.config_map, source.key), text) != text:
                return None
        return texts

    def _in_files(self, decision: Decision, changed: list[tuple[Place, list[Change]]]) -> Iterator[Finding]:
        sources, files = self.sources, {source.name: changes for source, changes in changed}
        for path in sources.listed:
            if (mount := owner(sources.mounts, path)) and mount.expires:
                cause = (
                    f"{path} cannot be patched: its volume also holds a token, which would expire in a copy"
                )
                fix = "mount the file from a volume of its own"
                yield Finding(
                    Severity.DENY, self.container, (*self.container.path, "volumeMounts"), cause, fix
                )
                return
        found = [source.name for source in sources.found if source.kind == PlaceKind.FILE]
        floors = self.context.facts.floors.get(self.pod.namespace, {})
        wanted = plan.Wanted(
            decision.map, sources.listed, found, list(files), sources.searches.declared, floors
        )
        policy, env = self.context.policy, no_gpu_env(self.context.strict)
        if edits := plan.edits(self.pod, self.container, sources.mounts, wanted, policy, env):
            told = [f"{path} ({_few([*map(str, changes)])})" for path, changes in files.items()]
            told += [path for path in sources.listed if path not in files]
            yield Finding(
                Severity.FIX,
                self.container,
                ("spec",),
                f"it has {messages.gpus_phrase(self.gpus)}",
                f"mount a patched copy of {_few(told) or 'its config files'}",
                edits,
                advice=f'The init container "{step_name(self.container.name)}" makes it once, at the start.',
                config_texts=self._corrected(changed),
                uncovers=any(name not in STANDARD for name in floors),  # the step may now hold a GPU
            )

    def _doubts(self, decision: Decision, doubts: list[tuple[Place, Site]]) -> Iterator[Finding]:
        told: dict[tuple[str, str], FieldPath] = {}
        for source, site in doubts:
            cause, fix = messages.doubt_and_fix(site, self.gpus, HOW_TO_DECLARE, str(source))
            if site.role == Role.OPAQUE and (reason := self._obstacle(source)):
                cause = f"{site.key} {spell(site.numbers)} in {source} was left as it is: {reason}"
            told[cause, fix] = self._path(source)
        for (cause, fix), path in list(told.items())[: 2 * _MOST_TOLD]:
            yield self._warning(path, cause, fix)
        if decision.shared:
            yield self._warning(self.container.path, *messages.sharing_and_fix(decision))
