import asyncio

import pytest

from webhook.admission.rules.config_maps import WITHHELD
from webhook.kube.client import ApiError
from webhook.kube.reads import Reader

NEED = ("ConfigMap", "team", "app")


class Refusing:
    """An API server that answers 403 twice, as one does while its RBAC caches fill."""

    def __init__(self, ready):
        self.ready = ready
        self.refusals = 2

    async def is_ready(self, timeout):
        return self.ready

    async def get(self, path, timeout):
        self.refusals -= 1
        if self.refusals >= 0:
            raise ApiError(403, "forbidden")
        return {"metadata": {}, "data": {"a": "1"}}


@pytest.mark.parametrize(("ready", "expected"), [(True, WITHHELD), (False, {"data": {"a": "1"}})])
def test_only_a_ready_api_servers_refusal_counts_as_withheld(ready, expected):
    assert asyncio.run(Reader(Refusing(ready)).fetch([NEED])) == {NEED: expected}
