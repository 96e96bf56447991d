"""A kubelet's log and exec endpoints on loopback, for a real API server to call."""

import asyncio
import json
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

from aiohttp import web

from webhook.tools.demo.processes import free_port


def run_with_cards(command, cards, files=None):
    """Runs a container's `sh -c` command for real, with a folder of plain files as its /dev and /etc."""
    with tempfile.TemporaryDirectory() as root:
        for path, content in {**{f"/dev/nvidia{card}": "" for card in cards}, **(files or {})}.items():
            Path(root + path).parent.mkdir(parents=True, exist_ok=True)
            Path(root + path).write_text(content)
        script = command[2].replace("/dev/nvidia", f"{root}/dev/nvidia").replace("/etc/", f"{root}/etc/")
        script = script.partition("; exec sleep")[0].replace("nvidia-smi", "no-nvidia-smi")
        done = subprocess.run([*command[:2], script], capture_output=True, text=True, check=False)
        return (done.stdout + done.stderr).replace(root, "")


class KubeletApi:
    def __init__(self, plane):
        self.logs = {}
        """By Pod, container and whether it is the previous run's."""
        self.cards = {}
        """By Pod, those that it can open. Any other Pod has no shell."""
        self.asked = []
        """The Pods whose logs were read."""
        port = free_port()
        self.node_status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*plane.credentials.serving_pair(f"kubelet-{port}"))
        app = web.Application()
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._log)
        app.router.add_get("/exec/{namespace}/{pod}/{container}", self._exec)
        self._loop, self._runner = asyncio.new_event_loop(), web.AppRunner(app, shutdown_timeout=0.1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", port, ssl_context=tls).start())
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.run_until_complete(self._runner.cleanup())
        self._loop.close()

    def behind(self, node):
        return {**node, "status": node["status"] | self.node_status}

    async def _log(self, request):
        pod, container = request.match_info["pod"], request.match_info["container"]
        self.asked.append(pod)
        log = self.logs.get((pod, container, request.query.get("previous") == "true"), "")
        lines = log.splitlines(keepends=True)[-int(request.query.get("tailLines", 0)) :]
        return web.Response(
            body="".join(lines).encode(errors="surrogateescape")[: int(request.query["limitBytes"])]
        )

    async def _exec(self, request):
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        await socket.send_bytes(b"\x01")
        status = {"status": "Failure", "message": 'exec: "sh": executable file not found in $PATH'}
        if (cards := self.cards.get(request.match_info["pod"])) is not None:
            status = {"status": "Success"}
            await socket.send_bytes(b"\x01" + run_with_cards(request.query.getall("command"), cards).encode())
        await socket.send_bytes(b"\x03" + json.dumps(status).encode())
        await socket.close()
        return socket
