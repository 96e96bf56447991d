"""Leads from a Pod to the workload that its author wrote, such as a Deployment or a CronJob."""

from collections.abc import Mapping
from typing import Any

from webhook.kube.client import ApiError, Client
from webhook.model.pod.model import Json, controller_of, controller_or_pod

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# Controllers that another workload usually owns in turn.
_MIDDLE_OWNERS = (("/apis/apps/v1", "replicasets"), ("/apis/batch/v1", "jobs"))


class Owners:
    def __init__(self) -> None:
        self._parents: dict[str, Json] = {}

    async def read(self, client: Client, namespace: str | None) -> list[str]:
        """Returns what the user may not read, and what that costs."""
        scope = f"/namespaces/{namespace}" if namespace else ""
        gaps = []
        for api, plural in _MIDDLE_OWNERS:
            try:
                async for page in client.pages(f"{api}{scope}/{plural}", accept=_METADATA_ONLY):
                    for metadata in (item["metadata"] for item in page["items"]):
                        if parent := controller_of(metadata):
                            self._parents[metadata["uid"]] = parent
            except ApiError as error:
                if error.status != 403:
                    raise
                gaps.append(f"{plural} stand for their owners, as {error}")
        return gaps

    def of(self, pod_metadata: Mapping[str, Any]) -> Json:
        """With the fields of an owner reference. A bare Pod stands for itself."""
        owner = controller_or_pod(pod_metadata)
        return self._parents.get(owner["uid"], owner)
