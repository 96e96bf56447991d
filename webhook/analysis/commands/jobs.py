"""Jobs of several Pods: what an operator starts in a container, and what only starts work in other Pods."""

import re
from collections.abc import Sequence
from dataclasses import replace

from webhook.analysis.commands import catalog
from webhook.analysis.commands.command_lines import startup_of
from webhook.analysis.commands.programs import Program
from webhook.analysis.commands.sizes import Size
from webhook.model.pod.kinds import is_launcher, kind_of
from webhook.model.pod.model import Container, Pod
from webhook.model.pod.unvalidated import dig, mapping, positive

_FIRST = ("spec", "containers", 0)
_UNSEEN_LAUNCHER = catalog.App("the job", runs_script=True)

_WITH_HOSTS = ("mpirun", "mpiexec", "mpiexec.hydra", "orterun", "horovodrun", "deepspeed")
_HOST_FLAG = re.compile(
    r"--?(?:(?:default-)?hostfile|machinefile|hosts?|host-discovery-script|H|f)(?:=(.*))?"
)
_THIS_HOST = re.compile(r"(?:localhost|127\.0\.0\.1)(?::[0-9]+)?")
_HOST_VARIABLES = ("OMPI_MCA_orte_default_hostfile", "I_MPI_HYDRA_HOST_FILE", "HYDRA_HOST_FILE")
_RAY_CLIENTS = ("job", "submit", "exec")


def calls_of(pod: Pod, container: Container) -> Sequence[Program]:
    """The programs that may use a GPU in it, once its workload's operator has made the Pod."""
    calls = startup_of(container).calls
    if pod.workload is None or container.path != _FIRST:
        return calls
    kind = kind_of(pod.workload)
    if kind.starts_ray and _is_ray_node(pod):
        return [_ray_start(pod, container)]
    for path in kind.process_counts:
        if processes := positive(dig(pod.workload, path)):
            return _with_processes(calls, Size(processes, (f"{path[-1]}={processes}",)))
    return calls


def _is_ray_node(pod: Pod) -> bool:
    return "headGroupSpec" in pod.at or "workerGroupSpecs" in pod.at


def _ray_start(pod: Pod, container: Container) -> Program:
    """KubeRay replaces the image's entrypoint with this."""
    parameters = mapping(dig(pod.workload, pod.at[:-1]), "rayStartParams")
    arguments = ["--head"] if "headGroupSpec" in pod.at else []
    arguments += [f"--num-gpus={parameters['num-gpus']}"] if "num-gpus" in parameters else []
    return Program("ray", app=catalog.RAY, arguments=arguments, variables=startup_of(container).variables)


def _with_processes(calls: Sequence[Program], size: Size) -> Sequence[Program]:
    """torchrun's own flag wins over the job's field. With no launcher in sight, a script has one."""
    launchers = [call for call in calls if call.app and call.app.runs_script]
    if not launchers:
        return [*calls, _sized(Program("", app=_UNSEEN_LAUNCHER), size)]
    return [
        _sized(call, size) if call.app is catalog.TORCHRUN and not _has_process_flag(call) else call
        for call in calls
    ]


def _has_process_flag(call: Program) -> bool:
    return any(word.startswith(("--nproc", "$")) for word in call.arguments)


def _sized(call: Program, size: Size) -> Program:
    own = replace(call)  # reviews share the parsed one
    own.size = size
    return own


def _names_other_hosts(call: Program) -> bool:
    for word, following in zip(call.arguments, [*call.arguments[1:], ""], strict=False):
        if word.endswith(".py") or catalog.base_name(word).startswith("python"):
            break  # the rest is the app's
        if flag := _HOST_FLAG.fullmatch(word):
            return not _THIS_HOST.fullmatch(flag[1] or following)
    return any(name in call.variables for name in _HOST_VARIABLES)


def starts_work_elsewhere(call: Program) -> bool:
    """Its arguments and variables speak of other Pods' GPUs."""
    if call.name == "ray":
        return call.app is None and any(word in _RAY_CLIENTS for word in call.arguments[:1])
    return call.name in _WITH_HOSTS and _names_other_hosts(call)


def only_directs(pod: Pod, container: Container) -> bool:
    """Whether it is a launcher, or a Ray head that counts no GPU. The job's workers hold the GPUs."""
    if is_launcher(pod.workload, pod.at):
        return True
    calls = calls_of(pod, container)
    if any(call.app is catalog.RAY and "--head" in call.arguments and not call.size for call in calls):
        return True
    return bool(calls) and all(map(starts_work_elsewhere, calls))
