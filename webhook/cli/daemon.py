"""What the two commands that run on every GPU node share."""

import argparse
import asyncio
import math
import re
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from webhook.model.errors import UserError


def seconds(written: str) -> float:
    with suppress(ValueError):
        if 0 < float(written) < math.inf:
            return float(written)
    raise argparse.ArgumentTypeError(f"{written!r} must be a number of seconds, more than 0")


def check_node_name(name: str | None, needed_by: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name or ""):
        raise UserError(f"{needed_by} needs --node NAME, with this machine's name in `kubectl get nodes`")


async def run_until_terminated(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    try:
        await task
    except asyncio.CancelledError:
        if (own := asyncio.current_task()) and own.cancelling():  # Ctrl-C, not SIGTERM
            raise
