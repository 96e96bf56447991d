"""What the chart gives the agent and the probe, and the agent's own arguments."""

import pytest

from tests.support.chart import helm_template, render
from webhook.agent.node.pod_resources import KUBELET_ROOTS
from webhook.cli.main import main

ON = {"enabled": True, "nodeSelector": {"gpu": "on"}}


def daemon_sets(objects):
    """The Pod specs of the agent and the probe."""
    return [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "DaemonSet"]


def test_the_agent_has_host_pid_root_and_the_socket_folders_and_no_more():
    objects = render({"agent": ON})

    (spec,) = daemon_sets(objects)
    (container,) = spec["containers"]
    assert [key for key in spec if key.startswith("host")] == ["hostPID"]
    assert spec["securityContext"]["runAsUser"] == 0
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    host_paths = [each["hostPath"]["path"] for each in spec["volumes"] if "hostPath" in each]
    assert host_paths == [f"{root}/pod-resources" for root in KUBELET_ROOTS]
    assert [each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"] == [
        "gpu-warden-agent"
    ]


def test_mig_adds_sys_admin_and_the_monitor_variable_in_the_chosen_namespace():
    values = ON | {"mig": True, "namespace": "gpu-operator", "runtimeClassName": ""}

    objects = render({"agent": values, "probe": values})

    agent, probe = daemon_sets(objects)
    for spec in (agent, probe):
        (container,) = spec["containers"]
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": ["SYS_ADMIN"]}
        assert {"name": "NVIDIA_MIG_MONITOR_DEVICES", "value": "all"} in container["env"]
        assert "runtimeClassName" not in spec
    own = [each["metadata"] for each in objects if each["metadata"]["name"].endswith(("-agent", "-probe"))]
    assert {each.get("namespace") for each in own} == {"gpu-operator", None}
    assert "Namespace" not in {each["kind"] for each in objects}


def test_both_leave_a_node_while_the_operator_replaces_its_driver():
    paused = {"operator": "NotIn", "values": ["paused-for-driver-upgrade"]}
    wanted = [{"key": f"nvidia.com/gpu.deploy.{name}", **paused} for name in ("client", "operator-validator")]

    agent, probe = daemon_sets(render({"agent": ON, "probe": ON}))

    for spec in (agent, probe):
        required = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        assert required == {"nodeSelectorTerms": [{"matchExpressions": wanted}]}


def test_the_hosts_driver_needs_privileged():
    assert "set privileged: true" in helm_template({"probe": ON | {"hostDriverDir": "/opt/nvidia"}}).stderr


def test_the_agent_needs_a_node_selector():
    assert "set agent.nodeSelector" in helm_template({"agent": {"enabled": True}}).stderr


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ([], "needs --node NAME"),
        (["--node=$(NODE_NAME)"], "needs --node NAME"),
        (["--node=a", "--interval=nan"], "more than 0"),
        (["--node=a", "--idle-after=30m"], "a number of seconds"),
    ],
)
def test_bad_arguments_name_the_fix(arguments, fix, tmp_path, capsys):
    try:
        status = main(["agent", f"--host-root={tmp_path}", *arguments])
    except SystemExit as stop:
        status = stop.code

    assert status == 2
    assert fix in capsys.readouterr().err
