"""`gpu-warden agent` with the chart's own arguments and permissions, on a simulated node."""

import asyncio
import json
import re
import sys
import urllib.request

import pytest
import yaml

from tests.support import builders
from tests.support.chart import ROOT, Release, render
from tests.support.gpu_node import GpuNode, claimed, devices, running_status
from tests.support.nvml.driver import gpu_uuid
from webhook.agent.reading import NodeReader
from webhook.agent.runner import Agent, AgentSettings
from webhook.cli.main import main
from webhook.kube.client import Client
from webhook.model.policy.settings import Policy
from webhook.tools.demo.api import Api
from webhook.tools.demo.processes import free_port, wait_until

AGENT = "gpu-warden-agent"
GPU_NODES = {"gpu": "on"}
VALUES = {
    "agent": {"enabled": True, "nodeSelector": GPU_NODES, "mig": True},
    "policy": {
        "exemptions": [{"name": "tools", "namespaces": ["test-*"], "images": ["example.com/monitor"]}]
    },
}
PRIVILEGED_GPU = {"limits": builders.GPU, "securityContext": builders.PRIVILEGED}
SLICE = {
    "apiVersion": "resource.k8s.io/v1",
    "kind": "ResourceSlice",
    "metadata": {"name": "own"},
    "spec": {
        "driver": "gpu.nvidia.com",
        "nodeName": "own",
        "pool": {"name": "own", "resourceSliceCount": 1},
        "devices": [{"name": "gpu-2", "attributes": {"uuid": {"string": gpu_uuid(2)}}}],
    },
}


def start(plane, manifest, namespace):
    """Does the kubelet's part."""
    manifest["spec"]["nodeName"] = "own"
    created = plane.api.create(manifest, namespace)
    return plane.api.patch(f"{plane.api.path_of(created)}/status", {"status": running_status(created)})


@pytest.fixture(scope="module")
def agent_pod(plane):
    """The DaemonSet's Pod on the node `own`, which Pod Security must admit."""
    plane.set_nodes([builders.node("own", GPU_NODES, {"nvidia.com/gpu": "2"}), builders.node("other")])
    with Release(plane, VALUES):
        template = plane.api.get(f"/apis/apps/v1/namespaces/{AGENT}/daemonsets/{AGENT}")["spec"]["template"]
        placed = start(plane, builders.pod(**template["spec"]), AGENT)
        yield placed
        plane.api.delete(plane.api.path_of(placed))
    plane.set_nodes([])


@pytest.fixture(scope="module")
def as_agent(plane, agent_pod):
    api = Api(plane.port, plane.ca_file, plane.token_for(AGENT, AGENT, agent_pod))
    wait_until(lambda: "the agent may" in annotate(api, "other", "gpu-warden.io/usage").message, "the policy")
    wait_until(lambda: "the agent may" in report(api, reason="Other").message, "the policy for Events")
    return api


def annotate(api, node, key):
    patch = {"metadata": {"annotations": {key: "{}"}}}
    return api.request("PATCH", f"/api/v1/nodes/{node}?dryRun=All", patch, "application/merge-patch+json")


def report(api, reason="GPUAgentBlind", host="own", **subject):
    event = {
        "metadata": {"generateName": "test-"},
        "involvedObject": {"kind": "Node", "name": "own", **subject},
        "reason": reason,
        "source": {"component": AGENT, "host": host},
    }
    return api.request("POST", "/api/v1/namespaces/default/events?dryRun=All", event)


def test_it_may_write_its_own_findings_and_nothing_else(as_agent):
    assert annotate(as_agent, "own", "gpu-warden.io/usage").ok
    assert report(as_agent).ok

    refusals = [
        annotate(as_agent, "own", "note"),
        annotate(as_agent, "other", "gpu-warden.io/usage"),
        report(as_agent, name="other"),
        report(as_agent, name="other", host="other"),
        report(as_agent, "GPUTrespass", kind="Deployment"),
        report(as_agent, "Killing", kind="Pod"),
        as_agent.request("DELETE", f"/api/v1/namespaces/{AGENT}/pods/p?dryRun=All"),
        as_agent.request("GET", "/api/v1/namespaces/gpu-warden/secrets/gpu-warden-tls"),
    ]
    assert [each.status for each in refusals] == [403] * len(refusals)


def test_it_reports_a_trespass_once_and_top_shows_it(plane, agent_pod, as_agent, namespace, capsys):
    def top():
        assert main(["top", "-A", "-o", "json", f"--kubeconfig={plane.kubeconfig}"]) == 0
        found = json.loads(capsys.readouterr().out)
        rows = [row for row in found["items"] if row["node"] == "own"]
        return {(row["namespace"], row["name"]): row["state"] for row in rows}, found["warnings"]

    def annotations():
        return plane.api.get("/api/v1/nodes/own")["metadata"].get("annotations", {})

    def wait_for_readings(count):
        wanted = node.kubelet.calls + count
        process.wait_until(lambda: node.kubelet.calls > wanted)

    def node_patches():
        lines = plane.api.request("GET", "/metrics").body.splitlines()
        wanted = ("apiserver_request_total{", 'resource="nodes"', 'verb="PATCH"')
        return [line for line in lines if all(word in line for word in wanted)]

    first, second = namespace(None), namespace(None)
    if has_dra := plane.api.answers("/apis/resource.k8s.io/v1"):
        plane.api.create(SLICE)
    with GpuNode("rrr", kubelet_root="host/var/lib/k0s/kubelet") as node:
        for space, name, app, granted, gpu in (
            (first, "stream", PRIVILEGED_GPU, devices(gpu_uuid(0)), 0),
            (second, "stream", PRIVILEGED_GPU, devices(gpu_uuid(1)), 0),
            (first, "claimant", {}, claimed("gpu-2") if has_dra else devices(gpu_uuid(2)), 2),
            (first, "monitor", {"image": "example.com/monitor:1"}, b"", 0),
        ):
            placed = start(plane, builders.pod(builders.container(**app), name=name), space)
            node.kubelet.grant(placed, granted)
            node.run(placed, gpu)
        port = free_port()
        process = launch(plane, agent_pod, node, port)
        try:
            process.wait_until(lambda: annotations().get("gpu-warden.io/usage", "").count("in-use") == 2)
            wait_for_readings(3)
            patches = node_patches()
            wait_for_readings(5)

            assert node_patches() == patches != []
            assert top() == (
                {
                    (first, "stream"): "in-use",
                    (first, "claimant"): "in-use",
                    (second, "stream"): "trespassing",
                },
                [],
            )
            for space, reason in ((first, "GPUTrespassedOn"), (second, "GPUTrespass")):
                (event,) = plane.api.get(f"/api/v1/namespaces/{space}/events")["items"]
                assert event["reason"] == reason
            assert "[privileged]" in plane.kubectl("describe", "pod", "stream", "-n", second).stdout
            assert len(json.loads(annotations()["gpu-warden.io/gpus"])["gpus"]) == 3
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
                series = f'gpu_warden_agent_trespassers{{gpu="GPU 0",node="own",uuid="{gpu_uuid(0)}"}} 1.0'
                assert series in response.read().decode()

            node.kubelet.stop()
            process.wait_until(lambda: '"kubelet"' in annotations()["gpu-warden.io/usage"])
            states, warnings = top()
            assert set(states.values()) == {"unknown"}
            assert warnings == ["node own: its agent cannot read the kubelet; the agent's log says why"]
            assert "GPUAgentBlind" in plane.kubectl("describe", "node", "own").stdout

            process.popen.terminate()
            assert process.popen.wait(60) == 0
            assert list(annotations()) == ["gpu-warden.io/gpus"]
            assert process.log().count("WARNING cannot read the kubelet") == 1
            assert "Traceback" not in process.log()
        finally:
            process.kill()
            if has_dra:
                plane.api.delete(plane.api.path_of(SLICE))


def own_annotations(plane):
    return plane.api.get("/api/v1/nodes/own")["metadata"].get("annotations", {})


def test_a_node_that_registers_again_gets_its_annotations_back(plane, agent_pod, as_agent):
    def register_again():
        wait_until(lambda: "gpu-warden.io/usage" in own_annotations(plane), "the report")
        before = own_annotations(plane)
        plane.api.delete("/api/v1/nodes/own")
        plane.api.create(builders.node("own", GPU_NODES, {"nvidia.com/gpu": "2"}))
        wait_until(lambda: own_annotations(plane) == before, "the same annotations")
        return before

    async def beside_the_agent(node):
        settings = AgentSettings("own", "uid", 0.02, 1800, Policy(), republish_after=0.5)
        reader = NodeReader([node.root / "var/lib/kubelet"], node.proc, settings.policy)
        async with await Client.connect(str(plane.kubeconfig_for(AGENT, AGENT, agent_pod)), None) as client:
            running = asyncio.create_task(Agent(client, reader, settings).run())
            try:
                return await asyncio.to_thread(register_again)
            finally:
                running.cancel()
                await asyncio.wait([running])

    plane.api.patch("/api/v1/nodes/own", {"metadata": {"annotations": None}})
    with GpuNode() as node:
        assert set(asyncio.run(beside_the_agent(node))) == {"gpu-warden.io/gpus", "gpu-warden.io/usage"}


def test_after_a_driver_upgrade_it_exits_and_leaves_word_that_it_is_blind(plane, agent_pod, as_agent):
    def blind():
        return json.loads(own_annotations(plane).get("gpu-warden.io/usage", "{}")).get("blind")

    with GpuNode(kubelet_root="host/var/lib/kubelet") as node:
        process = launch(plane, agent_pod, node, free_port())
        try:
            process.wait_until(lambda: blind() == [])
            node.show("9")
            process.wait_until(lambda: blind() == ["driver"])
            node.show("18")

            assert process.popen.wait(60) == 2
            assert process.log().splitlines()[-1].startswith("gpu-warden: exiting, so that the kubelet")
            assert "Traceback" not in process.log()
            assert blind() == ["driver"]
        finally:
            process.kill()
            plane.api.patch("/api/v1/nodes/own", {"metadata": {"annotations": None}})


@pytest.mark.parametrize("platform", ["GKE", "Bottlerocket", "OpenShift"])
def test_the_manuals_values_for_a_platform_are_admitted(plane, agent_pod, platform):
    block = re.search(
        rf"### {platform}\n.*?```yaml\n(.*?)```", (ROOT / "docs/agent.md").read_text(), re.DOTALL
    )
    values = yaml.safe_load(block[1])["agent"]
    for_probe = {key: value for key, value in values.items() if key != "kubeletRoots"} | {"namespace": AGENT}

    objects = render({"agent": values, "probe": for_probe})

    for name in (AGENT, "gpu-warden-probe"):
        own = {each["kind"]: each for each in objects if each["metadata"]["name"] == name}
        spec = own["DaemonSet"]["spec"]["template"]["spec"]
        for each in (
            own["DaemonSet"],
            own["ClusterRole"],
            builders.pod(**spec | {"serviceAccountName": AGENT}),
        ):
            each["metadata"]["name"] = "trial"
            answer = plane.api.submit(each, AGENT, dry_run=True)
            assert answer.ok, answer.message
        (container,) = spec["containers"]
        security = container["securityContext"]
        may_use = [rule["resourceNames"] for rule in own["ClusterRole"]["rules"] if rule["verbs"] == ["use"]]
        assert spec.get("runtimeClassName") == ("nvidia" if platform == "OpenShift" else None)
        if platform == "Bottlerocket":
            assert (security["capabilities"]["add"], may_use) == (["SYS_ADMIN"], [])
        else:
            assert (security["privileged"], may_use) == (True, [["privileged"]])
        if platform == "GKE":
            sources = {each["name"]: each.get("hostPath", {}).get("path") for each in spec["volumes"]}
            mounts = {each["mountPath"]: sources[each["name"]] for each in container["volumeMounts"]}
            assert mounts["/usr/local/nvidia"] == "/home/kubernetes/bin/nvidia"
            assert {"name": "LD_LIBRARY_PATH", "value": "/usr/local/nvidia/lib64"} in container["env"]


def launch(plane, agent_pod, node, port):
    """Runs the Pod's own command, with its paths under the node's root."""
    policy = node.root / "etc/gpu-warden/policy/policy.yaml"
    policy.parent.mkdir(parents=True)
    policy.write_text(plane.api.get(f"/api/v1/namespaces/{AGENT}/configmaps/{AGENT}")["data"]["policy.yaml"])
    arguments = [
        each.replace("$(NODE_NAME)", "own")
        .replace("$(POD_UID)", agent_pod["metadata"]["uid"])
        .replace("--policy=", f"--policy={node.root}")
        .replace("--host-root=", f"--host-root={node.root}")
        for each in agent_pod["spec"]["containers"][0]["args"]
    ]
    assert f"--host-root={node.root}/host" in arguments
    local = [f"--proc={node.proc}", "--interval=0.1", "--metrics-address=127.0.0.1", f"--metrics-port={port}"]
    credentials = f"--kubeconfig={plane.kubeconfig_for(AGENT, AGENT, agent_pod)}"
    command = [sys.executable, "-m", "webhook", *arguments, *local, credentials]
    return plane.supervisor.spawn("agent", command, plane.environment() | node.driver.env)
