"""Two Pods, two different GPUs."""

import subprocess
import sys

from tests.kubelet.guest import PATIENCE
from tests.kubelet.workloads import ONE_GPU, container, idle_pod
from webhook.tools.demo.processes import wait_until

# A missing device file proves little, as root can make one. Opening it is what the cgroup must refuse.
OPENABLE = """
for n in 0 1; do
  [ -e /dev/nvidia$n ] || mknod /dev/nvidia$n c 4 1$n
  if (: <> /dev/nvidia$n) 2>/dev/null; then echo nvidia$n; fi
done
"""


def stream(name):
    return idle_pod(name, container(resources=ONE_GPU, securityContext={"privileged": True}))


def openable(space, name):
    return space.shell(name, OPENABLE).split()


def test_without_the_label_each_privileged_pod_opens_both_gpus(namespace):
    space = namespace("unlabelled", None)

    space.run(stream("lobby"), stream("garage"))

    assert openable(space, "lobby") == openable(space, "garage") == ["nvidia0", "nvidia1"]


def test_with_the_label_each_opens_its_own_and_a_third_waits(plane, namespace):
    space = namespace("labelled", "enforce")

    space.run(stream("lobby"), stream("garage"))
    lobby = openable(space, "lobby")
    assert sorted([lobby, openable(space, "garage")]) == [["nvidia0"], ["nvidia1"]]

    space.create_pod(stream("roof"))
    (condition,) = wait_until(
        lambda: space.pod("roof")["status"].get("conditions"), "the scheduler", PATIENCE
    )
    assert condition["reason"] == "Unschedulable"

    command = [sys.executable, "-m", "webhook", "explain", "roof", "-n", space.name]
    explanation = subprocess.run(
        command, env=plane.environment(), capture_output=True, text=True, check=False
    )
    print(explanation.stdout, explanation.stderr)
    assert "lobby" in explanation.stdout
    assert "garage" in explanation.stdout

    space.kubectl("delete", "pod", "lobby")
    space.wait_until_ready("roof")
    assert openable(space, "roof") == lobby


def test_a_sidecar_of_a_gpu_pod_opens_none(namespace):
    space = namespace("sidecar", "strict")

    space.run(idle_pod("lobby", container(resources=ONE_GPU), container("sidecar")))

    assert len(openable(space, "lobby")) == 1
    assert space.shell("lobby", OPENABLE, "sidecar") == ""


def test_the_stopgap_holds_a_container_that_stays_privileged_to_its_own_card(namespace):
    space = namespace("stopgap", "enforce")
    script = (
        "mount -t tmpfs scratch /dev/shm; export CUDA_VISIBLE_DEVICES=$NVIDIA_VISIBLE_DEVICES; "
        "echo $CUDA_VISIBLE_DEVICES > /dev/shm/card; exec sleep 100000"
    )
    needy = container(resources=ONE_GPU, securityContext={"privileged": True}, command=["sh", "-c", script])

    space.run(idle_pod("lobby", needy), idle_pod("garage", needy))

    names = ("lobby", "garage")
    cards = [
        space.shell(name, "until [ -s /dev/shm/card ]; do sleep 1; done; cat /dev/shm/card") for name in names
    ]
    assert openable(space, "lobby") == ["nvidia0", "nvidia1"], "it needs privileged, and keeps it"
    assert sorted(cards) == [f"GPU-00000000-0000-0000-0000-{index:012}\n" for index in (0, 1)]
