"""A caller's timeout runs from when it sent the request, however late a busy replica gets to it."""

import asyncio
import socket
import sys
import time

import pytest
from aiohttp import web

from webhook.server.connection import Connections
from webhook.server.listener import Listener, bind

REQUEST = b"GET / HTTP/1.1\r\nHost: x\r\n\r\n"
STALL = 0.3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells when data arrived")
def test_the_time_for_which_the_loop_stood_still_counts():
    ages = []

    async def note_age(request, arrived):
        ages.append(time.monotonic() - arrived)
        return web.Response()

    async def scenario():
        listening = bind("127.0.0.1", 0, "--port")
        listener = Listener(listening, note_age, Connections({}), most=10)
        listener.start()
        with socket.create_connection(listening.getsockname()) as caller:
            for _ in ("a new connection", "a kept one"):
                caller.sendall(REQUEST)
                time.sleep(STALL)  # noqa: ASYNC251
                await asyncio.to_thread(caller.recv, 4096)
        await listener.stop()

    asyncio.run(scenario())

    assert [age > STALL - 0.05 for age in ages] == [True, True]
