"""A namespace's Pods and workloads, and which of them owns which."""

from collections.abc import Iterable, Iterator

from webhook.analysis.inventory.holdings import owner_of
from webhook.model.pod.kinds import kind_of
from webhook.model.pod.model import Json
from webhook.tools.explain.status import is_pod, newest_first, uid_of


class OwnerGraph:
    """An owner that could not be read is among them by its name alone, with no spec."""

    def __init__(self, objects: Iterable[Json], refused: Iterable[str] = ()) -> None:
        self.objects = newest_first(objects)
        self.refused = list(refused)
        """The built-in resources that the user may not list."""
        self._dependents: dict[str, list[Json]] = {}
        for raw in self.objects:
            if owner := owner_of(raw):
                self._dependents.setdefault(owner["uid"], []).append(raw)

    def roots(self) -> list[Json]:
        return [each for each in self.objects if not owner_of(each)]

    def dependents(self, owner: Json) -> list[Json]:
        """Newest first. Of a kind that runs on a schedule, only the latest run counts."""
        found = self._dependents.get(uid_of(owner), [])
        return found[:1] if kind_of(owner).job_template else found

    def members(self, head: Json) -> Iterator[Json]:
        """It, and all that it owns at any depth."""
        queue, seen = [head], {uid_of(head)}
        for raw in queue:
            yield raw
            unseen = [each for each in self.dependents(raw) if uid_of(each) not in seen]
            seen.update(map(uid_of, unseen))
            queue += unseen

    def pods_of(self, head: Json) -> list[Json]:
        return list(filter(is_pod, self.members(head)))
