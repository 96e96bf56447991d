"""The app takes as many GPUs as its container holds."""

import re
from collections.abc import Iterator, Sequence

from webhook.admission.rules.apps import shared_memory
from webhook.admission.rules.rule import Context, rule
from webhook.analysis.commands import catalog, jobs
from webhook.analysis.commands.command_lines import CommandLine, startup_of
from webhook.analysis.commands.programs import Program
from webhook.analysis.commands.sizes import Size
from webhook.analysis.fit.largest_request import most_that_runs
from webhook.analysis.fit.phrases import counted
from webhook.model.gpu import names
from webhook.model.pod import templates
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, Pod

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
        startup, calls = startup_of(container), _calls(pod, container)
        held = _Held(pod, container, grant.count, context)
        # Time-sliced replicas may be one card, asked for as a larger share of it.
        are_cards = not (fleet and any(map(fleet.may_be_time_sliced, grant.resources)))
        sized = _other_sizes(calls, startup, held.count)
        if too_large := _largest_above(sized, held.count):
            yield held.too_few(*too_large)
        elif are_cards and (visible := _visible(calls, startup)) is not None and visible < held.count:
            yield held.hidden(visible)
        elif are_cards and sized and _runs_once(calls, startup) and _leaves_idle(pod, *sized[0], held.count):
            yield held.too_many(*sized[0])


def gpus_taken(pod: Pod, container: Container) -> int:
    """As far as its command line and variables show. At least 1."""
    startup, calls = startup_of(container), _calls(pod, container)
    largest = _largest_above(_other_sizes(calls, startup, 1), 1)
    return largest[1].gpus if largest else _visible(calls, startup) or 1


def to_take_fewer(pod: Pod, container: Container, gpus: int) -> str:
    """The order that makes its app do with so many. Empty if it does already."""
    sized = _other_sizes(_calls(pod, container), startup_of(container), gpus)
    largest = _largest_above(sized, gpus)
    if largest and len(largest[1].settings) > 1:
        return f"lower {' '.join(largest[1].settings)} until they take {counted(gpus, 'GPU')}"
    return _write(largest[1], gpus) if largest else ""


def _calls(pod: Pod, container: Container) -> list[Program]:
    return [call for call in jobs.calls_of(pod, container) if call.app is not catalog.NVIDIA_SMI]


def _largest_above(sized: Sequence[tuple[Program, Size]], gpus: int) -> tuple[Program, Size] | None:
    return max((each for each in sized if each[1].gpus > gpus), key=lambda each: each[1].gpus, default=None)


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


def _leaves_idle(pod: Pod, call: Program, size: Size, held: int) -> bool:
    """A script that is started once may well spread over the GPUs by itself."""
    if not size.settings and templates.is_partial(pod):
        return False  # its runtime may add the flag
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

    def __init__(self, pod: Pod, container: Container, count: int, context: Context) -> None:
        self.pod = pod
        self.container = container
        self.count = count
        self.fleet = context.facts.fleet

    @property
    def resource(self) -> str:
        """The one that counts its devices. A share of memory does not."""
        granting = self.container.grant.resources if self.container.grant else ()
        counts = [known.counted_by or name if (known := names.lookup(name)) else name for name in granting]
        return counts[0] if counts else "the GPU limit"

    def too_few(self, call: Program, size: Size) -> Finding:
        cause = f"{_takes(call, size, 'needs')}, but the container holds {self.count}"
        other = _write(size, self.count) if len(size.settings) == 1 else "lower those numbers"
        most = most_that_runs(self.pod, self.container, self.resource, size.gpus, self.fleet)
        if most < size.gpus:  # gpu-fit would only send the author back
            fix = to_take_fewer(self.pod, self.container, self.count)
            return self._warning(f"{cause}, and no node can give it more than {most}", fix)
        return self._finding(
            cause, size.gpus, other, shared_memory.advice_on_growing(self.pod, self.container)
        )

    def too_many(self, call: Program, size: Size) -> Finding:
        cause = (
            f"{_takes(call, size, 'uses')}, so {self.count - size.gpus} of its {self.count} would sit idle"
        )
        other = _write(size, self.count) if len(size.settings) == 1 else "raise those numbers"
        if call.app and not size.settings:
            other = f"add {call.app.count_flag}={self.count}"
        return self._finding(
            cause, size.gpus, other, shared_memory.advice_on_growing(self.pod, self.container)
        )

    def hidden(self, visible: int) -> Finding:
        idle = f"{self.count - visible} of its {self.count} would sit idle"
        cause = f"{_VISIBLE} names {counted(visible, 'GPU')}, so {idle}"
        return self._finding(cause, visible, f"remove {_VISIBLE}")

    def _finding(self, cause: str, wanted: int, other: str, advice: str = "") -> Finding:
        return self._warning(cause, f"set {self.resource} to {wanted}, or {other}", advice)

    def _warning(self, cause: str, fix: str, advice: str = "") -> Finding:
        path = (*self.container.path, "resources", "limits")
        return Finding(Severity.WARN, self.container, path, cause, fix, advice=advice)


def _takes(call: Program, size: Size, verb: str) -> str:
    why = f"for {' '.join(size.settings)}" if size.settings else "by default"
    return f"{call.app.name if call.app else call.name} {verb} {counted(size.gpus, 'GPU')} {why}"


def _write(size: Size, gpus: int) -> str:
    return f"write {size.settings[0].partition('=')[0]}={gpus}"
