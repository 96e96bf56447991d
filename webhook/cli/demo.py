"""`gpu-warden demo`: example workloads against the webhook, on a throwaway control plane."""

import argparse
import errno
import os
import shlex
import signal
import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from rich.console import Console

from webhook.admission.engine.catalog import policy_in
from webhook.cli.options import add_policy_option
from webhook.model.policy.modes import MODE_LABEL
from webhook.model.text.source import read
from webhook.model.text.terminal import printable
from webhook.tools.demo import tour
from webhook.tools.demo.before_after import tell
from webhook.tools.demo.broken_node import add_failing_plugin
from webhook.tools.demo.control_plane import ControlPlane
from webhook.tools.demo.processes import SandboxError, gpu_warden_output
from webhook.tools.demo.tools import ToolUnavailableError, fetch_control_plane, kubernetes_version, tool
from webhook.tools.demo.warden import Warden

_NAMESPACE = "default"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep", action="store_true", help="keep the cluster up until Ctrl-C, to try your own manifests"
    )
    add_policy_option(parser)


class _Console(Console):
    def on_broken_pipe(self) -> NoReturn:
        """rich would exit with status 1, and say nothing."""
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def _checked_policy(path: str | None) -> str | None:
    """Its text. A mistake in it shows before anything is downloaded or started."""
    if path is None:
        return None
    source = read(path)
    policy_in(source)
    return source.text


def run(args: argparse.Namespace) -> int:
    policy = _checked_policy(args.policy)
    console = _Console(highlight=False, markup=False, emoji=False)
    console.width = min(console.width, 110)
    try:
        fetch_control_plane()
    except ToolUnavailableError as error:
        console.print(printable(f"No control plane can run here: {error}."), soft_wrap=True)
        console.print("These are the same examples through `gpu-warden check`.")
        _show(console, partial(tour.through_check, policy))
        if args.keep:
            raise SandboxError("there is no cluster to keep") from None
        return 0

    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, _leave)
    console.print(f"Starting Kubernetes {kubernetes_version()} on 127.0.0.1. Only its nodes are simulated.")
    with ControlPlane(controllers=True, scheduler=True) as plane:
        plane.add_runtime_class("nvidia")
        plane.set_nodes(tour.nodes())
        plane.create_namespace(_NAMESPACE, "enforce")
        warden = Warden(plane, policy=policy)
        warden.start()
        warden.register()
        console.print("Nodes: l4-node (2 GPUs), a30-node (4 MIG slices), t4-node (broken), cpu-node.")
        console.print(f"The namespace is labelled {MODE_LABEL}=enforce.")
        _show(console, partial(tour.through_api_server, plane, _NAMESPACE))
        console.print("\nWho holds the GPUs now: gpu-warden top -A", style="bold")
        holders = gpu_warden_output(["top", "-A"], "`gpu-warden top`", plane.environment())
        console.print(holders, soft_wrap=True, end="")
        add_failing_plugin(plane)
        console.print("\nWhy t4-node offers no GPU: gpu-warden doctor t4-node", style="bold")
        verdict = gpu_warden_output(
            ["doctor", "t4-node"], "`gpu-warden doctor`", plane.environment(), status=1
        )
        console.print(verdict, soft_wrap=True, end="")
        if args.keep:
            _keep(console, plane, warden)
    console.print("\nThe cluster is gone. To try your own manifests: gpu-warden demo --keep")
    return 0


def _leave(number: int, _frame: object) -> NoReturn:
    raise SystemExit(128 + number)


def _show(console: Console, submit: Callable[[tour.Example], tour.ExampleOutcome]) -> None:
    console.print("Each example is shown as sent; - and + mark what gpu-warden changed.")
    told: set[str] = set()
    for number, example in enumerate(tour.examples(), 1):
        outcome = submit(example)
        news = [message for message in outcome.messages if message not in told]
        tell(console, number, example, outcome._replace(messages=news))
        told.update(news)


def _keep(console: Console, plane: ControlPlane, warden: Warden) -> None:
    lines = [
        f"export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}",
        f'export PATH="$PATH":{shlex.quote(str(tool("kubectl").parent))}',
        "gpu-warden capacity",
        "gpu-warden top -A",
        "gpu-warden explain",
        "gpu-warden doctor",
        f"kubectl apply -f {shlex.quote(str(tour.EXAMPLES / '3-mig-typo.yaml'))}",
    ]
    try:
        console.print("\nThe cluster is up until you press Ctrl-C. In another terminal:\n", style="bold")
        console.print("\n".join(lines), soft_wrap=True)
        while True:
            for process in (*plane.processes.values(), warden.process):
                process.check()
            time.sleep(1)
    except KeyboardInterrupt:
        return
