"""Shows one example: what was sent and what came out as one diff, and then why."""

import difflib
from collections.abc import Iterator

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from webhook.analysis.fit.old_fork import flow
from webhook.model.pod.model import Json
from webhook.tools.demo.mounted import config_files
from webhook.tools.demo.tour import Example, ExampleOutcome

_COLOURS = {"-": "red", "+": "green", " ": ""}


def tell(console: Console, number: int, example: Example, outcome: ExampleOutcome) -> None:
    sent = list(_essentials(example.workload, example.config_maps))
    result = list(_essentials(outcome.admitted, example.config_maps)) if outcome.admitted else sent
    console.print(f"\n{number}. {example.title}", style="bold")
    for line in difflib.ndiff(sent, result):
        if line[0] in _COLOURS:
            console.print(f"   {line}", style=_COLOURS[line[0]])
    if outcome.admitted:
        console.print(f"   Admitted{outcome.placement and ', and '}{outcome.placement}.", style="bold green")
    else:
        console.print("   Denied.", style="bold red")
    for message in outcome.messages:
        for row in Text(message).wrap(console, console.width - 3):
            row.rstrip()
            console.print(Padding.indent(row, 3))


def _essentials(workload: Json, config_maps: list[Json]) -> Iterator[str]:
    """The lines that bear on GPUs. The API server's own defaults would bury them."""
    spec = workload["spec"].get("template", workload)["spec"]
    (container,) = spec["containers"]
    kind = "limits" if "limits" in container["resources"] else "requests"
    yield f"{kind}: {flow(container['resources'][kind])}"
    if container.get("securityContext", {}).get("privileged"):
        yield "privileged: true"
    if "args" in container:
        yield f"args: {' '.join(container['args'])}"
    for path, text in config_files(spec, config_maps).items():
        yield f"{path}, as the app reads it:"
        yield from (f"  {line}" for line in text.splitlines())
    if "runtimeClassName" in spec:
        yield f"runtimeClassName: {spec['runtimeClassName']}"
    if "nodeSelector" in spec:
        yield f"nodeSelector: {flow(spec['nodeSelector'])}"
