"""What kustomizations say of their files without a build: the namespace, ConfigMaps, what they would read."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import objects, sequence, text, walk
from webhook.model.policy.modes import NEVER_CHECKED
from webhook.model.text.documents import Document, parse
from webhook.model.text.source import Source, SourceError, read
from webhook.tools.check.finding_files import lies_within, repository_of
from webhook.tools.check.fragments.search import mentions_gpu
from webhook.tools.check.loading import FileOrigin, ManifestFile, Role
from webhook.tools.check.packaging import Kustomization, Kustomizations
from webhook.tools.check.reader import Manifest


def roles(kustomizations: Kustomizations) -> dict[Path, Role]:
    """For each file that a kustomization takes in, and for its own."""
    namespaces: dict[Path, set[str]] = defaultdict(set)
    bases: set[Path] = set()
    for top in kustomizations.tops():
        waiting, seen = [(top, "", False)], set()
        while waiting:
            each, outer, is_patched = waiting.pop()
            namespace = outer or text(each.fields.get("namespace"))  # an overlay's outranks its base's
            is_patched = is_patched or each.is_base or each.may_add_a_gpu
            for path in (each.file, *each.resources):
                if not (inner := kustomizations.of(path)):
                    namespaces[path].add(namespace)
                    bases.update([path] if is_patched else [])
                elif (state := (inner, namespace, is_patched)) not in seen:
                    seen.add(state)
                    waiting.append(state)
    # Of several namespaces, one that the webhook sees counts.
    return {
        path: Role(None, min(found - {NEVER_CHECKED}, default=NEVER_CHECKED), path in bases)
        for path, found in namespaces.items()
    }


def _content(path: Path, owner: Kustomization) -> str | None:
    try:
        is_ours = os.path.isfile(path) and lies_within(path, repository_of(owner.file.parent))
        return read(str(path)).text if is_ours else None
    except SourceError:
        return None


def _data(generator: Json, owner: Kustomization) -> Iterator[tuple[str, str]]:
    folder = owner.file.parent
    for literal in map(text, sequence(generator.get("literals"))):
        key, _, value = literal.partition("=")
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        yield key, value[1:-1] if is_quoted else value
    for entry in map(text, sequence(generator.get("files"))):
        key, _, path = entry.rpartition("=")
        if (content := _content(folder / path, owner)) is not None:
            yield key or Path(path).name, content
    for path in map(text, [*sequence(generator.get("envs")), generator.get("env")]):
        for line in (_content(folder / path, owner) or "").split("\n"):
            key, is_set, value = line.lstrip().partition("=")
            if is_set and not key.startswith("#"):
                yield key, value


def generated(
    kustomizations: Kustomizations, roles: dict[Path, Role], files: list[ManifestFile]
) -> Iterator[ManifestFile]:
    """The ConfigMaps that GPU workloads may read. They stand in no file, so --fix cannot write them."""
    readers = "\n".join(
        file.source.text
        for file in files
        if any(each.templates for each in file.manifests) and mentions_gpu(file.source.text)
    )
    for owner in kustomizations.known():
        for generator in objects(owner.fields.get("configMapGenerator")):
            # One that merges or replaces holds for its own overlay only.
            if (name := text(generator.get("name"))) in readers and generator.get(
                "behavior", "create"
            ) == "create":
                raw = {"apiVersion": "v1", "kind": "ConfigMap", "data": dict(_data(generator, owner))}
                raw["metadata"] = {"name": name, "namespace": text(generator.get("namespace"))}
                source = Source(f"{owner.file} (generated)", "")
                manifest = Manifest(Document(source, 1, 0, is_editable=False), (), raw)
                manifest.namespace = roles.get(owner.file, Role()).namespace or manifest.namespace
                yield ManifestFile(source, FileOrigin.FOUND, str(owner.file.parent), [manifest])


def stays_in_repository(top: Kustomization, built: list[Kustomization]) -> bool:
    """Flux lets a build read any file of its source. kubectl can only lift the limit, so we look first."""
    repository = repository_of(top.file.parent)
    for each in built:
        plugins = list(each.plugins)
        if not all(map(os.path.isfile, plugins)):  # one that is inline or built could name any file
            return False
        try:
            settings = [document.value for path in plugins for document in parse(read(str(path)))]
        except SourceError:
            return False
        for written in (value for _, value in walk([each.fields, settings]) if isinstance(value, str)):
            paths = (each.file.parent / part for part in (written, written.partition("=")[2]) if part)
            if any(
                os.path.exists(path) and not os.path.isdir(path) and not lies_within(path, repository)
                for path in paths
            ):
                return False
    return True


def made_by_a_script(built: list[Kustomization]) -> Path | None:
    """A missing resource, if each one has a template beside it or is named by a template."""
    missing = [(each, path) for each in built for path in each.resources if not os.path.lexists(path)]

    def is_made(owner: Kustomization, path: Path) -> bool:
        folder = owner.file.parent
        templates = (found for inner in ("", "templates") for found in (path.parent / inner).glob("*.*.*"))
        is_template = "templates" in folder.relative_to(repository_of(folder)).parts
        return is_template or any(each.name.startswith(f"{path.stem}.") for each in templates)

    return missing[0][1] if missing and all(is_made(*each) for each in missing) else None
