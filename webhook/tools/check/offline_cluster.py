"""The cluster that `check` imagines around a file, from --nodes and from the other objects in the input."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from webhook.admission.rules.rule import Facts, Need
from webhook.analysis.fleet.collections import collection_of
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping
from webhook.tools.check.loading import FileOrigin, ManifestFile
from webhook.tools.check.reader import Manifest


@dataclass
class Neighbours:
    """What one file sees."""

    manifests: Mapping[Need, Manifest]
    facts: Facts


class OfflineCluster:
    """A repository may hold several objects of one name. The same file's wins, then the same folder's."""

    def __init__(self, files: list[ManifestFile], cluster: list[Manifest], namespace: str) -> None:
        self.namespace = namespace
        self._everywhere = self._by_need([*cluster, *(each for file in files for each in file.manifests)])
        self._by_folder: dict[str, dict[Need, Manifest]] = defaultdict(dict)
        self._raw_by_folder: dict[str, dict[Need, Json | None]] = defaultdict(dict)
        self._raw_everywhere = _raw(self._everywhere)
        self._shared = [each.raw for each in cluster]
        self._local: dict[str, list[Json]] = defaultdict(list)
        for file in files:
            own = self._by_need(file.manifests)
            self._by_folder[file.folder] |= own
            self._raw_by_folder[file.folder] |= _raw(own)
            for each in file.manifests:
                if (
                    each.raw
                    and (collection := collection_of(each.raw))
                    and collection.name in ("", each.name)
                ):
                    (self._shared if _is_shared(each, file) else self._local[file.folder]).append(
                        _placed(each)
                    )
        self._fleets: dict[str | None, Fleet] = {}

    def _by_need(self, manifests: list[Manifest]) -> dict[Need, Manifest]:
        return {
            (each.kind, "" if each.kind == "Namespace" else each.namespace or self.namespace, each.name): each
            for each in manifests
            if each.raw
        }

    def _fleet(self, folder: str) -> Fleet:
        key = folder if folder in self._local else None
        if key not in self._fleets:
            raws = [*self._shared, *self._local.get(folder, ())]
            self._fleets[key] = Fleet.from_objects(raws, namespace=self.namespace)
        return self._fleets[key]

    def neighbours_of(self, file: ManifestFile) -> Neighbours:
        own = self._by_need(file.manifests)
        objects = ChainMap(_raw(own), self._raw_by_folder[file.folder], self._raw_everywhere)
        manifests = ChainMap(own, self._by_folder[file.folder], self._everywhere)
        return Neighbours(manifests, Facts(self._fleet(file.folder), objects))


def _raw(manifests: dict[Need, Manifest]) -> dict[Need, Json | None]:
    return {need: manifest.raw for need, manifest in manifests.items()}


def _placed(manifest: Manifest) -> Json:
    """In the namespace that a kustomization gives it."""
    metadata = mapping(manifest.raw, "metadata") | {"namespace": manifest.namespace}
    return manifest.raw | {"metadata": metadata} if manifest.namespace else manifest.raw


def _is_shared(manifest: Manifest, file: ManifestFile) -> bool:
    """The Nodes of some test, or an example's quota, say nothing of the rest of a repository."""
    is_named = file.origin is not FileOrigin.FOUND and file.source.template is None
    return (
        is_named or manifest.kind == "DeviceClass" or bool(mapping(manifest.raw, "metadata").get("namespace"))
    )
