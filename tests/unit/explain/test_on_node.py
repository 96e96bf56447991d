from datetime import UTC, datetime

import pytest

from tests.support.builders import GPU, container, pod
from webhook.admission.engine.grants import assign_unread
from webhook.model.pod.model import Pod
from webhook.model.policy.settings import Policy
from webhook.tools.diagnosis.containers import first_failure
from webhook.tools.explain import on_node

NOW = datetime(2030, 1, 1, 12, tzinfo=UTC)
LOOPING = {"waiting": {"reason": "CrashLoopBackOff"}}


def placed(status, *containers, **spec):
    raw = pod(*(containers or [container(limits=GPU)]), nodeName="n1", **spec)
    raw["metadata"]["namespace"] = "team"
    return raw | {"status": {"phase": "Running", **status}}


def answer(raw, log=""):
    failure = first_failure(raw, NOW)
    return failure and on_node.failed(failure, log, assign_unread(Pod(raw, "team"), Policy()), [])


def crashed(*containers, state=LOOPING, ended=None, restarts=3, **spec):
    last = {"terminated": {"exitCode": 1, **(ended or {})}}
    status = {
        "name": "app",
        "state": state,
        "lastState": last,
        "restartCount": restarts,
        "ready": "running" in state,
    }
    return placed({"containerStatuses": [status]}, *containers, **spec)


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ("RuntimeError: CUDA error: invalid device ordinal", "InvalidDevice"),
        ("failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected", "NoCudaDevice"),
        ("ImportError: libcuda.so.1: cannot open shared object file", "NoCudaDevice"),
        (
            "The NVIDIA driver on your system is too old (found version 12040)\nNo CUDA GPUs are available",
            "DriverTooOld",
        ),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", "OutOfGpuMemory"),
        ("NCCL WARN Cuda failure 2 'out of memory'\nncclUnhandledCudaError", "OutOfGpuMemory"),
        (
            "ncclSystemError: x\nError while creating shared memory segment /dev/shm/nccl-ab (size 9)",
            "SharedMemory",
        ),
        (
            "This might be caused by insufficient shared memory (shm).",
            "SharedMemory",
        ),
        ("NCCL WARN Duplicate GPU detected : rank 1 and rank 0\nNCCL error: invalid usage", "DuplicateGpu"),
        ("RuntimeError: NCCL error: unhandled system error", "NcclError"),
        ("Using CUDA 12.4 with NCCL\nJava: out of memory\nKeyError: 'token'", "Crashing"),
    ],
)
def test_a_log_names_the_cause_and_not_its_effect(log, reason):
    assert answer(crashed(), log).reason == reason


@pytest.mark.parametrize(
    ("app", "spec", "fix"),
    [
        (container(), {}, 'add "nvidia.com/gpu: 1" under its resources.limits'),
        (container(limits=GPU, env={"CUDA_VISIBLE_DEVICES": "1"}), {}, "delete that variable"),
        (container(limits=GPU, env={"CUDA_VISIBLE_DEVICES": ""}), {}, "delete that variable"),
        (container(limits=GPU, env={"CUDA_VISIBLE_DEVICES": "0"}), {}, 'set "runtimeClassName: nvidia"'),
        (container(limits=GPU), {"runtimeClassName": "nvidia"}, "ask your administrator to check the driver"),
    ],
)
def test_the_fix_for_no_device_fits_the_pod(app, spec, fix):
    assert answer(crashed(app, **spec), "No CUDA GPUs are available").fix.startswith(fix)


def test_a_container_with_no_gpu_is_not_told_that_its_driver_is_old():
    log = "CUDA driver version is insufficient for CUDA runtime version"

    assert answer(crashed(), log).reason == "DriverTooOld"
    assert answer(crashed(container()), log).reason == "NoCudaDevice"


def test_the_status_alone_may_show_the_cause():
    toolkit = {
        "reason": "StartError",
        "message": "requirement error: unsatisfied condition: cuda>=13.0, please",
    }

    assert answer(crashed(ended=toolkit), None).reason == "DriverTooOld"
    assert answer(crashed(ended={"reason": "OOMKilled"}), "CUDA out of memory").reason == "OutOfMemory"
    assert "keeps running" in answer(crashed(ended={"exitCode": 0})).fix
    assert answer(crashed(), None).fix == "read `kubectl logs -n team p -c app --previous`"


@pytest.mark.parametrize(
    ("started", "restarts", "failing"), [("11:59", 3, True), ("11:30", 3, False), ("11:59", 1, False)]
)
def test_a_container_between_two_crashes_is_still_crashing(started, restarts, failing):
    running = {"running": {"startedAt": f"2030-01-01T{started}:00Z"}}

    assert bool(answer(crashed(state=running, restarts=restarts))) == failing


@pytest.mark.parametrize(
    ("state", "cause", "fix"),
    [
        (
            {"terminated": {"exitCode": 2, "message": "/a.txt names 2 GPUs; raise the limit"}},
            "names 2 GPUs",
            "raise the limit",
        ),
        ({"waiting": {"reason": "ImagePullBackOff"}}, "cannot be pulled", "initStep.image"),
    ],
)
def test_our_init_step(state, cause, fix):
    name = "gpu-warden-files-app"
    status = {"phase": "Pending", "initContainerStatuses": [{"name": name, "state": state}]}

    found = answer(placed(status, initContainers=[container(name)]))

    assert (found.reason, cause in found.cause, fix in found.fix) == ("InitStepFailed", True, True)


@pytest.mark.parametrize(
    ("reason", "message", "cause"),
    [
        (
            "UnexpectedAdmissionError",
            "maximum request size for shared resources is 1; found 2",
            "shares its GPUs",
        ),
        (
            "UnexpectedAdmissionError",
            "no healthy devices present; cannot allocate unhealthy devices",
            "no healthy GPU",
        ),
        (
            "UnexpectedAdmissionError",
            "requested number of devices unavailable for nvidia.com/gpu",
            "too few free",
        ),
        ("OutOfnvidia.com/gpu", "Node didn't have enough resource: nvidia.com/gpu", "too few free"),
        ("UnexpectedAdmissionError", "no binding pod found on node", "could not allocate"),
        ("Evicted", "The node was low on resource: memory", "ended it (Evicted)"),
    ],
)
def test_a_pod_that_its_node_refused(reason, message, cause):
    assert cause in on_node.rejected(placed({"phase": "Failed", "reason": reason, "message": message})).cause


def test_cri_o_s_missing_handler():
    message = "failed to find runtime handler nvidia from runtime list map[crun:...]"
    event = {"metadata": {}, "reason": "FailedCreatePodSandBox", "message": message}

    assert 'no handler "nvidia"' in on_node.starting(placed({"phase": "Pending"}), [event]).cause
