"""The app takes as many GPUs as its container holds."""

import re
from collections.abc import Iterator

from webhook.admission.rules.rule import Context, rule
from webhook.analysis.commands import catalog
from webhook.analysis.commands.command_lines import CommandLine, startup_of
from webhook.analysis.commands.programs import Program
from webhook.analysis.commands.sizes import Size
from webhook.analysis.fit.phrases import counted
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, Pod
from webhook.model.pod.unvalidated import dig, mapping

_VISIBLE = "CUDA_VISIBLE_DEVICES"
# Ray lends a server the GPUs of other nodes, and another launcher may do the same.
_OTHER_NODES = re.compile(r"(?i)(?:(?<![a-z])|kube)ray(?![a-z])|external_launcher")
_LOOP = re.compile(r"\bdone\b|\(\)")  # or a function


@rule("gpu-count", "The app takes as many GPUs as its container holds", gpu_only=True, advisory=True)
def gpu_count(pod: Pod, context: Context) -> Iterator[Finding]:
    fleet = context.facts.fleet
    for container in pod.gpu_containers:
        grant = container.grant
        if grant is None or grant.count is None:
            continue
        startup = startup_of(container)
        held = _Held(container, grant.count, grant.resources[0] if grant.resources else "the GPU limit")
        # Time-sliced replicas may be one card, asked for as a larger share of it.
        are_cards = not (fleet and any(map(fleet.may_be_time_sliced, grant.resources)))
        calls = [call for call in startup.calls if call.app is not catalog.NVIDIA_SMI]
        calls = _ray_start(pod, container) or calls
        sized = _other_sizes(calls, startup, held.count)
        if too_large := next((each for each in sized if each[1].gpus > held.count), None):
            yield held.too_few(*too_large)
        elif are_cards and (visible := _visible(calls, startup)) is not None and visible < held.count:
            yield held.hidden(visible)
        elif are_cards and sized and _runs_once(calls, startup) and _leaves_idle(*sized[0], held.count):
            yield held.too_many(*sized[0])


def _ray_start(pod: Pod, container: Container) -> list[Program]:
    """What KubeRay will run in the first container of a group."""
    parameters = mapping(dig(pod.workload, pod.at[:-1]), "rayStartParams")
    if "num-gpus" not in parameters or container.path != ("spec", "containers", 0):
        return []
    return [Program("ray", app=catalog.RAY, arguments=[f"--num-gpus={parameters['num-gpus']}"])]


def _runs_once(calls: list[Program], startup: CommandLine) -> bool:
    return len(calls) == 1 and not _LOOP.search(startup.text)


def _other_sizes(calls: list[Program], startup: CommandLine, held: int) -> list[tuple[Program, Size]]:
    """What each call takes of this container's GPUs, if that is known and is not just what it holds."""
    sized = [(call, call.size) for call in calls if call.size and call.size.gpus != held]
    if sized and _OTHER_NODES.search(" ".join([startup.text, *startup.variables])):
        sized = [(call, size) for call, size in sized if not (call.app and call.app.is_server)]
    if sized and "gloo" in startup.text.lower():  # its processes need no GPU each
        sized = [(call, size) for call, size in sized if not (call.app and call.app.runs_script)]
    return sized


def _leaves_idle(call: Program, size: Size, held: int) -> bool:
    """A script that is started once may well spread over the GPUs by itself."""
    return size.gpus < held and not (size.gpus <= 1 and call.app and call.app.runs_script)


def _visible(calls: list[Program], startup: CommandLine) -> int | None:
    """How many GPUs the variable leaves, if it is the same for all that runs."""
    values = {call.variables.get(_VISIBLE) for call in calls}
    mentions = startup.text.count(_VISIBLE)
    if len(values) != 1 or mentions > 1 or (mentions and len(calls) > 1):
        return None
    (value,) = values
    if value is None or not re.fullmatch(r"[0-9]{1,2}(?:, ?[0-9]{1,2})*,?", value):
        return None
    return len(set(re.findall("[0-9]+", value)))


class _Held:
    """The messages about one container's GPUs."""

    def __init__(self, container: Container, count: int, resource: str) -> None:
        self.container = container
        self.count = count
        self.resource = resource

    def too_few(self, call: Program, size: Size) -> Finding:
        cause = f"{_takes(call, size, 'needs')}, but the container holds {self.count}"
        other = _write(size, self.count) if len(size.settings) == 1 else "lower those numbers"
        return self._finding(cause, size.gpus, other)

    def too_many(self, call: Program, size: Size) -> Finding:
        cause = (
            f"{_takes(call, size, 'uses')}, so {self.count - size.gpus} of its {self.count} would sit idle"
        )
        other = _write(size, self.count) if len(size.settings) == 1 else "raise those numbers"
        if call.app and not size.settings:
            other = f"add {call.app.count_flag}={self.count}"
        return self._finding(cause, size.gpus, other)

    def hidden(self, visible: int) -> Finding:
        idle = f"{self.count - visible} of its {self.count} would sit idle"
        cause = f"{_VISIBLE} names {counted(visible, 'GPU')}, so {idle}"
        return self._finding(cause, visible, f"remove {_VISIBLE}")

    def _finding(self, cause: str, wanted: int, other: str) -> Finding:
        path = (*self.container.path, "resources", "limits")
        return Finding(
            Severity.WARN, self.container, path, cause, f"set {self.resource} to {wanted}, or {other}"
        )


def _takes(call: Program, size: Size, verb: str) -> str:
    why = f"for {' '.join(size.settings)}" if size.settings else "by default"
    return f"{call.app.name if call.app else call.name} {verb} {counted(size.gpus, 'GPU')} {why}"


def _write(size: Size, gpus: int) -> str:
    return f"write {size.settings[0].partition('=')[0]}={gpus}"
