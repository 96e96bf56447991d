"""`explain` and `doctor` on broken nodes, with logs and exec served behind the real API server."""

import json

import pytest

from tests.support.builders import GPU, PRIVILEGED, container, pod
from tests.support.gpu_stack import add_event, gpu_node, place, stack_pod
from tests.support.kubelet_api import KubeletApi
from webhook.analysis.inventory.agent_report import USAGE, NodeReport, PodUse, UseState
from webhook.cli.main import main
from webhook.tools.demo.processes import wait_until

NO_HANDLER = 'failed to get sandbox runtime: no runtime for "nvidia" is configured'
HINT = "\nIf this is a GPU node, did you set the docker default runtime to `nvidia`?"
WAITING = [("toolkit", "init waits", ""), ("plugin", "no sandbox", NO_HANDLER)]
MIG_PENDING = {
    "nvidia.com/mig.config": "all-disabled",
    "nvidia.com/mig.config.state": "pending",
    "nvidia.com/gpu.deploy.device-plugin": "paused-for-mig-change",
}
# The node's name: its capacity, allocatable and labels, its stack, and then the reason, link, Pod and words.
STATES = {
    "headers": (
        (),
        [("driver", "crashes", "Could not resolve Linux kernel version\nUnmounting"), *WAITING],
        ("NoKernelHeaders", "driver", "driver", "no headers are available"),
    ),
    "in-use": (
        (2, 0),
        [("driver", "init crashes", "level=fatal failed to unload driver: busy"), *WAITING],
        ("DriverInUse", "driver", "driver", "/holder-in-use, or drain the node"),
    ),
    "mismatch": (
        (1, 0),
        [("toolkit", "runs", ""), ("plugin", "crashes", f"NVML: Driver/library version mismatch.{HINT}")],
        ("DriverMismatch", "driver", "plugin", "reboot the node"),
    ),
    "no-driver": ((), WAITING, ("StackPodFailing", "driver", "toolkit", "no working driver")),
    "socket": (
        (),
        [
            ("driver", "runs", ""),
            ("toolkit", "crashes", "Error signaling containerd, attempt 1/6"),
            WAITING[1],
        ],
        ("RuntimeSocket", "toolkit", "toolkit", "CONTAINERD_SOCKET"),
    ),
    "no-nvml": (
        (),
        [("plugin", "runs", f"Failed to initialize NVML: could not load NVML library.{HINT}")],
        ("NoNvml", "toolkit", "plugin", "default runtime, or give it that RuntimeClass"),
    ),
    "mig": (
        (0, 0, MIG_PENDING),
        [("mig", "runs", "failed to wait for pods to be deleted\nWaiting"), ("validator", "init waits", "")],
        ("MigStuck", "mig-manager", "mig", "is pending, and has left the device plugin paused"),
    ),
    "xid": (
        (2, 1),
        [("plugin", "runs", "XidCriticalError: Xid=79 on Device=GPU-1; marking device as unhealthy.")],
        ("Xid", "cards", "plugin", "unhealthy after Xid 79"),
    ),
    "stopped": ((2, 0), [], ("NoDevicePlugin", "device-plugin", None, "its device plugin has stopped")),
    "gke": (
        (),
        [("gke", "init crashes", "Error: a new one\nbye")],
        ("StackPodFailing", "device-plugin", "gke", "Error: a new one"),
    ),
    "hami": (
        (),
        [("hami", "cannot start", "unresolvable CDI devices management.nvidia.com/gpu=all")],
        ("CdiUnresolvable", "cdi", "hami", "no CDI spec"),
    ),
}


class Cluster:
    def __init__(self, plane, kubelet, fleet, namespace, capsys):
        self.plane, self.kubelet, self._fleet, self._capsys = plane, kubelet, fleet, capsys
        self.team, self.stack = namespace(None), namespace(None)

    def nodes(self, *nodes):
        self._fleet(list(map(self.kubelet.behind, nodes)))

    def part(self, node, part, state="runs", said=""):
        return place(self.plane, self.kubelet, stack_pod(part, node), self.stack, state, said)

    def app(self, name, node, state="runs", said="", **fields):
        manifest = pod(container(**{"limits": GPU, **fields}), name=name, nodeName=node)
        return place(self.plane, self.kubelet, manifest, self.team, state, said)

    def waiting(self, name, limits=GPU, **spec):
        self.plane.api.create(pod(container(limits=limits), name=name, **spec), self.team)

    def text(self, *arguments, status=0, user=None):
        assert main([*arguments, f"--kubeconfig={user or self.plane.kubeconfig}"]) == status
        self.output = self._capsys.readouterr()
        return self.output.out

    def explain(self, *arguments, **options):
        return json.loads(self.text("explain", *arguments, "-n", self.team, "-o", "json", **options))

    def doctor(self, *arguments, status=1, **options):
        report = json.loads(self.text("doctor", *arguments, "-o", "json", status=status, **options))
        return {each["node"]: each for each in report["nodes"]}


@pytest.fixture
def cluster(plane, fleet, namespace, capsys):
    with KubeletApi(plane) as kubelet:
        yield Cluster(plane, kubelet, fleet, namespace, capsys)


def test_both_commands_name_the_first_broken_link(cluster):
    cluster.nodes(gpu_node("sound", 1), *(gpu_node(name, *state[0]) for name, state in STATES.items()))
    cluster.part("sound", "plugin", said="XidCriticalError: Xid=13 on Device=GPU-1, long ago")
    for name, (_, stack, _) in STATES.items():
        for each in stack:
            cluster.part(name, *each)
        cluster.waiting(name, nodeSelector={"kubernetes.io/hostname": name})
    for name in ("in-use", "xid"):
        cluster.app(f"holder-{name}", name)

    nodes, pods = cluster.doctor(), {each["name"]: each for each in cluster.explain()["items"]}

    assert (nodes["sound"]["state"], "plugin-sound" in cluster.kubelet.asked) == ("sound", False)
    assert pods.keys() == STATES.keys()
    for name, (_, _, (reason, link, part, words)) in STATES.items():
        where = {"node": name, "link": link, "pod": part and f"{cluster.stack}/{part}-{name}"}
        assert (pods[name]["reason"], pods[name]["nodeFault"]) == (reason, where)
        assert nodes[name].items() >= {"reason": reason, **where}.items()
        assert words in " ".join(pods[name][key] or "" for key in ("cause", "fix", "evidence"))
    assert [each["pod"] for each in pods["xid"]["holders"]] == ["holder-xid"]


def test_a_broken_node_is_not_blamed_for_a_pod_that_it_could_not_run(cluster):
    cluster.nodes(gpu_node("sound", 2), gpu_node("broken", labels={"zone": "a"}))
    cluster.waiting("large", {"nvidia.com/gpu": "16"})
    cluster.waiting("amd", {"amd.com/gpu": "1"})
    cluster.waiting("slice", {"nvidia.com/mig-1g.5gb": "1"})
    cluster.waiting("elsewhere", nodeSelector={"zone": "b"})

    assert [(each["reason"], each["nodeFault"]) for each in cluster.explain()["items"]] == [
        ("CannotFit", None)
    ] * 4


def test_doctor_groups_like_nodes_and_lets_plain_ones_be(cluster):
    plain, alarmed, down = gpu_node("plain"), gpu_node("alarmed", 1), gpu_node("down", 1)
    del plain["metadata"]["labels"]["nvidia.com/gpu.present"]
    alarmed["status"]["conditions"].append({"type": "AcceleratedHardwareReady", "status": "False"})
    down["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    aside = gpu_node("aside", labels={"nvidia.com/gpu.deploy.operands": "false"})
    cluster.nodes(gpu_node("a", 2), gpu_node("b", 2), plain, aside)
    cluster.part("plain", "plugin", said="No devices found. Waiting indefinitely.")

    assert "ok         2 nodes, a and b: 2 nvidia.com/gpu each\n" in cluster.text("doctor")
    assert cluster.kubelet.asked == []
    assert cluster.doctor("plain")["plain"]["reason"] == "NoGpuFound"
    cluster.text("doctor", "absent", status=2)
    assert 'there is no node "absent"' in cluster.output.err

    cluster.nodes(alarmed, down, gpu_node("amd"), gpu_node("intel"), gpu_node("witnessed", 1))
    for vendor in ("amd", "intel"):
        cluster.part(vendor, vendor, "crashes", f"\x1b[2J{vendor} failed\n")
    cluster.app("victim", "witnessed", "cannot start", "nvml error: driver/library version mismatch")

    assert {name: each["reason"] for name, each in cluster.doctor().items()} == {
        "alarmed": "UnhealthyGpu",
        "down": "NodeNotReady",
        "amd": "StackPodFailing",
        "intel": "StackPodFailing",
        "witnessed": "DriverMismatch",
    }
    assert "\\x1b[2Jamd failed" in cluster.text("doctor", status=1)


def test_a_pods_own_error_is_followed_to_its_node_only_if_that_broke_first(cluster):
    cluster.nodes(gpu_node("sick", 2, 1), gpu_node("dead", 2, 0))
    cluster.part("dead", "driver", "crashes", "Could not resolve Linux kernel version")
    cluster.app("cut-off", "sick", "crashes", "Failed to initialize NVML: Unknown Error")
    cluster.app("blind", "dead", "crashes", "No CUDA GPUs are available")
    cluster.app("own-fault", "dead", "crashes", "no kernel image is available for execution on the device")
    churning = cluster.app("churning", "sick", "crashes", "bye")
    message = "Pod sandbox changed, it will be killed and re-created."
    add_event(cluster.plane, churning, "SandboxChanged", message, type="Normal", count=9)

    found = {each["name"]: each for each in cluster.explain()["items"]}

    assert {name: each["reason"] for name, each in found.items()} == {
        "cut-off": "LostGpuAccess",
        "blind": "NoKernelHeaders",
        "own-fault": "NoKernelImage",
        "churning": "SandboxChanged",
    }
    assert "pass device specs (PASS_DEVICE_SPECS=true) or use CDI" in found["cut-off"]["fix"]


def test_a_running_pod_is_judged_by_the_agent_the_rules_its_log_and_a_look_inside(cluster):
    cluster.nodes(gpu_node("n", 8))
    cluster.part("n", "plugin")
    cluster.app("sound", "n", said="CUDA out of memory, so the batch was halved")
    cluster.app("privileged", "n", securityContext=PRIVILEGED)
    cluster.app("cut-off", "n", said="Failed to initialize NVML: Unknown Error")
    cluster.app("leaky", "n")
    add_event(cluster.plane, cluster.app("victim", "n"), "GPUTrespassedOn", "Another Pod has a process")
    uses = {cluster.app("seen", "n")["metadata"]["uid"]: PodUse(UseState.TRESPASSING, ("GPU 0",))}
    cluster.plane.api.patch(
        "/api/v1/nodes/n", {"metadata": {"annotations": {USAGE: NodeReport(pods=uses).annotation()}}}
    )
    cluster.kubelet.cards |= {"sound": [3], "leaky": [0, 1]}
    expected = {
        "privileged": "NotIsolated",
        "cut-off": "LostGpuAccess",
        "victim": "TrespassedOn",
        "seen": "Trespassing",
    }

    everywhere = json.loads(cluster.text("explain", "-A", "-o", "json"))["items"]
    inside = {each["name"]: each for each in cluster.explain("--exec")["items"]}

    assert {
        each["name"]: each["reason"] for each in everywhere if each["namespace"] == cluster.team
    } == expected
    assert {name: each["reason"] for name, each in inside.items()} == expected | {"leaky": "SeesOtherGpus"}
    assert inside["leaky"]["cause"] == 'container "app" sees 2 GPUs, but was granted 1'
    assert 'no shell ran in container "app" of Pod victim: exec: "sh"' in cluster.output.err
    assert cluster.explain("sound", "--exec")["evidence"] == 'container "app" sees /dev/nvidia3'


def test_a_refused_read_costs_only_its_detail_and_says_whom_to_ask(cluster):
    plane, name = cluster.plane, cluster.team
    cluster.nodes(gpu_node("n"), gpu_node("sound", 1))
    cluster.part("n", "plugin", "crashes", "a secret")
    cluster.app("app", "sound")
    plane.kubectl("create", "clusterrole", name, "--verb=get,list", "--resource=pods,nodes")
    plane.kubectl(
        "create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount={name}:default"
    )
    user = plane.kubeconfig_for(name, "default")
    try:
        wait_until(
            lambda: not plane.kubectl("--kubeconfig", user, "get", "no", check=False).returncode, "RBAC"
        )

        fault = cluster.doctor(user=user)["n"]
        running = cluster.explain("app", "--exec", user=user)
    finally:
        plane.kubectl("delete", "clusterrole,clusterrolebinding", name)

    assert fault["cause"].endswith("plugin-n on node n crashes, and its log could not be read")
    assert fault["fix"].startswith("ask your administrator to read `kubectl logs")
    assert running["reason"] == "NotPending"
    assert "pods/exec there; ask your administrator" in cluster.output.err
