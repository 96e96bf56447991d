"""The policy in force. A changed file replaces it; a bad one does not."""

import asyncio
import logging

from certs.files import changes
from webhook.admission.engine.catalog import load_policy
from webhook.model.errors import UserError
from webhook.model.policy.settings import Policy

log = logging.getLogger(__name__)


class PolicyFile:
    def __init__(self, path: str | None) -> None:
        """Raises UserError: at start-up there is no last good policy to keep."""
        self.policy = Policy() if path is None else load_policy(path)
        self.ok = True
        self.loads = {"ok": 0, "error": 0}
        self._path = path

    async def run(self) -> None:
        if self._path is not None:
            async for _ in changes([self._path]):
                await self._reload(self._path)

    async def _reload(self, path: str) -> None:
        try:
            self.policy = await asyncio.to_thread(load_policy, path)
        except Exception as error:
            self.ok = False
            cause = error if isinstance(error, UserError) else type(error).__name__
            log.error("the policy is not loaded, and the last good one stays in force: %s", cause)
        else:
            self.ok = True
            log.info("loaded the policy %s", path)
        self.loads["ok" if self.ok else "error"] += 1
