"""When an index changes or a variable goes, all that depends on it in the container still agrees."""

import random
import subprocess

import pytest

from tests.support.builders import NVD, PRIVILEGED, Answer, cluster, container, gpu_pod, node, pod
from tests.support.indices import running
from tests.unit.engine import test_second_pass as generated
from webhook.admission.rules.rule import Facts
from webhook.model.pod.patch import applied

CVD = "CUDA_VISIBLE_DEVICES"
STOPGAP = f"export {CVD}=${NVD}"
HANDLERS = ("startupProbe", "livenessProbe", "readinessProbe", "postStart", "preStop")


def handler(name, *command):
    action = {"exec": {"command": list(command)}}
    return {name: action} if name.endswith("Probe") else {"lifecycle": {name: action}}


def words(app, name):
    return app.get("lifecycle", app)[name]["exec"]["command"]


def reviewed(gpus=1, **fields):
    answer = Answer(gpu_pod(limits={"nvidia.com/gpu": str(gpus)}, **fields))
    assert answer.allowed
    return answer.object["spec"]["containers"][0], answer.messages


@pytest.mark.parametrize("name", HANDLERS)
def test_a_handlers_index_moves_with_the_arguments(name):
    app, messages = reviewed(args=["--device", "cuda:3"], **handler(name, "nvidia-smi", "-i", "3"))

    assert (app["args"], words(app, name)) == (["--device", "cuda:0"], ["nvidia-smi", "-i", "0"])
    assert name in messages[1]


@pytest.mark.parametrize(
    ("env", "script", "probe", "script_after", "probe_after"),
    [
        ({}, "app --gpu-ids 1,2", "nvidia-smi -i 1", "app --gpu-ids 0,1", "nvidia-smi -i 0"),
        ({}, "app --gpu-ids 2,3", "nvidia-smi -i 3", "app --gpu-ids 0,1", "nvidia-smi -i 1"),
        # A probe has no say in the app's map.
        ({}, "app --gpu-ids 2,3", "nvidia-smi -i 0", "app --gpu-ids 0,1", "nvidia-smi -i 0"),
        ({}, "app --gpu-id 1", f"{CVD}=5 ping", "app --gpu-id 1", f"{CVD}=0 ping"),
        # It inherits a list from env, and none from the app's script.
        ({CVD: "2,3"}, "app", "ping --device cuda:1", "app", "ping --device cuda:1"),
        ({CVD: "3"}, "app", "ping --device cuda:1", "app", "ping --device cuda:0"),
        ({}, f"{CVD}=2,3 app", "ping --device cuda:3", f"{CVD}=0,1 app", "ping --device cuda:1"),
        ({}, "app", "ssh peer nvidia-smi -i 3", "app", "ssh peer nvidia-smi -i 3"),
    ],
)
def test_a_probe_follows_the_apps_map(env, script, probe, script_after, probe_after):
    app, _ = reviewed(2, env=env, command=["sh", "-c", script], **handler("livenessProbe", "sh", "-c", probe))

    assert (app["command"][2], words(app, "livenessProbe")[2]) == (script_after, probe_after)


def test_a_probe_follows_a_file_once():
    probe = handler("livenessProbe", "nvidia-smi", "-i", "2")
    sent = running.pod(
        running.app(2, mounts={"/etc/app": "v"}, **probe), volumes={"v": {"configMap": {"name": "c"}}}
    )
    files = {"c": {"a.ini": "[a]\ngpu-id=1\n[b]\ngpu-id=2\n"}}

    first = running.Admission(sent, files)

    assert words(first.app, "livenessProbe")[2] == "1"
    assert running.Admission(first.pod, files).pod == first.pod


@pytest.mark.parametrize(
    ("env", "command"),
    [
        ({}, ["python", "-c", "import torch; torch.zeros(1, device='cuda:3')"]),
        ({"CARD": "3"}, ["nvidia-smi", "-i", "$(CARD)"]),
    ],
)
def test_a_probe_that_cannot_be_rewritten_draws_a_warning(env, command):
    app, messages = reviewed(env=env, args=["--gpu-id=3"], **handler("livenessProbe", *command))

    assert words(app, "livenessProbe") == command
    assert len(messages) == 2
    assert " 3 in " in messages[1]


def printed(script, value):
    """By a real shell, where `app` prints its arguments."""
    command = ["sh", "-c", f'app() {{ printf "%s\\n" "$@"; }}; {script}']
    env = {NVD: value, "PATH": "/usr/bin:/bin"}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "script",
    [
        "app --gpu-id $V",
        'app --cards="${V}" "it\'s $V" --device cuda:$V',
        "app ${V:-7}",
        "app $V>/dev/stdout",
        "n=$(echo $V | tr , '\\n' | wc -l); app $n",
        "echo $V | cut -d, -f1",
    ],
)
def test_a_script_does_what_it_would_with_the_containers_own_indices(script):
    script = script.replace("V", NVD)

    app, messages = reviewed(2, env={NVD: "4,5"}, command=["sh", "-c", script])

    assert printed(app["command"][2], "GPU-aa") == printed(script, "0,1")
    assert "What read it gets 0,1" in messages[0]


@pytest.mark.parametrize(
    "script",
    [
        "app ${V//,/ }",
        "app $A$V",
        "envsubst '$V' < in > out",
        "V=$(pick); app $V",
        "python -c 'import os; run(os.environ[\"V\"])'",
        "app <<EOF\ncard: $V\nEOF",
    ],
)
def test_a_reader_that_cannot_be_rewritten_is_named(script):
    script = script.replace("V", NVD)

    app, messages = reviewed(env={NVD: "3"}, command=["sh", "-c", script])

    assert app["command"][2] == script
    assert "In the command line it is still read, and will be a UUID or void: write 0 there" in messages[0]


def test_a_script_in_a_config_map_is_named():
    app = container(limits={"nvidia.com/gpu": "1"}, env={NVD: "3"})
    app["volumeMounts"] = [{"name": "v", "mountPath": "/run"}]
    facts = Facts(None, {("ConfigMap", "team", "start"): {"data": {"run.sh": f"app --gpu-id ${NVD}"}}})

    answer = Answer(pod(app, volumes=[{"name": "v", "configMap": {"name": "start"}}]), facts=facts)

    assert 'In ConfigMap "start" it is still read' in answer.messages[0]


@pytest.mark.parametrize("env", [{}, {NVD: "0"}, {NVD: "all"}])
@pytest.mark.parametrize("security", [{}, PRIVILEGED])
def test_the_stopgap_and_a_log_line_stay(env, security):
    start = f"echo ${NVD}; {STOPGAP}; "

    app, _ = reviewed(env=env, securityContext=security, command=["sh", "-c", f"{start}app --gpu-id 0"])

    assert app["command"][2] == f"{start}app --gpu-id 0"


def test_a_container_that_stays_privileged_reads_the_physical_index():
    app = container(limits={"nvidia.com/gpu": "8"}, env={NVD: "2,3"}, securityContext=PRIVILEGED)
    app |= {"command": ["sh", "-c", f"dockerd & app ${NVD}"]}
    whole = node(labels={"nvidia.com/gpu.count": "8"}, offers={"nvidia.com/gpu": "8"})

    answer = Answer(pod(app), facts=cluster(whole))

    assert answer.object["spec"]["containers"][0]["command"][2] == "dockerd & app 2,3"


@pytest.mark.parametrize(
    ("cards", "start", "env"),
    [
        ("2", "dockerd", {CVD: "2"}),
        ("GPU-0a1b-2c3d", "dockerd", {CVD: "GPU-0a1b-2c3d"}),
        ("all", "dockerd", {}),
        ("2", "serve", {}),
    ],
)
def test_a_list_that_repeats_the_variable_stays_while_the_container_is_privileged(cards, start, env):
    app, _ = reviewed(env={NVD: cards, CVD: f"$({NVD})"}, securityContext=PRIVILEGED, command=[start])

    assert {each["name"]: each["value"] for each in app.get("env", ())} == env


@pytest.mark.parametrize(
    ("fields", "is_told"),
    [
        ({}, False),
        ({"securityContext": PRIVILEGED}, True),
        ({"env": {NVD: "2"}}, True),
        ({"securityContext": PRIVILEGED, "limits": {"nvidia.com/gpu": "8"}}, False),
    ],
)
def test_a_config_map_that_no_file_holds_matters_to_an_app_that_saw_the_nodes_cards(fields, is_told):
    answer = Answer(gpu_pod(envFrom=[{"configMapRef": {"name": "generated"}}], **fields))

    (unread,) = [each for each in answer.verdict.findings if "is not in sight" in each.message]
    assert (unread.message in answer.messages) == is_told


def test_two_repairs_of_one_script_both_hold():
    script = f"a --cards ${NVD} $({NVD}); b --device cuda:2"

    app, _ = reviewed(2, env={NVD: "1,2", "GPU_ID": "1"}, command=["sh", "-c", script])

    assert app["command"][2] == "a --cards 0,1 0,1; b --device cuda:1"
    assert app["env"] == [{"name": "GPU_ID", "value": "0"}]


def test_a_probe_and_a_hook_that_read_the_variable():
    probe = handler("livenessProbe", "nvidia-smi", "-i", f"$({NVD})")

    app, _ = reviewed(env={NVD: "3"}, **probe, **handler("preStop", "sh", "-c", f"drain ${NVD}"))

    assert (app["livenessProbe"]["exec"]["command"][2], words(app, "preStop")[2]) == ("0", "drain 0")


def test_a_granted_container_whose_variable_becomes_void():
    env = {NVD: "2", "CARD": f"$({NVD})"}

    answer = Answer(gpu_pod(limits={"amd.com/gpu": "1"}, env=env, command=["sh", "-c", f"app ${NVD}"]))

    app = answer.object["spec"]["containers"][0]
    assert (app["command"][2], [each["value"] for each in app["env"]]) == ("app 0", ["void", "0"])


def test_a_reader_of_another_removed_variable_is_named():
    _, messages = reviewed(env={"NVIDIA_IMEX_CHANNELS": "0"}, args=["--channel=$(NVIDIA_IMEX_CHANNELS)"])

    assert "yet the command line reads it and will not find this value" in messages[0]


@pytest.mark.parametrize("mode", ["enforce", "strict"])
def test_with_handlers_a_second_pass_changes_nothing_and_a_second_apply_is_restored(mode):
    rng, repaired = random.Random(mode), 0
    for _ in range(300):
        sent, facts = generated.case(rng)
        app, name = sent["spec"]["containers"][0], rng.choice(HANDLERS)
        script = generated.script(rng) + rng.choice(["", f"\napp --gpu-id ${NVD}", f"\n{STOPGAP}"])
        app |= handler(name, "sh", "-c", script)
        first = Answer(sent, mode, facts=facts).verdict
        if not first.allowed:
            continue
        stored = applied(sent, first.sent_patch)
        repaired += words(stored["spec"]["containers"][0], name)[2] != script
        again = applied(stored, [])
        again["spec"]["containers"][0] |= handler(name, "sh", "-c", script)

        assert not Answer(stored, mode, facts=facts).verdict.sent_patch, sent
        assert Answer(again, mode, facts=facts, old=stored).object["spec"] == stored["spec"], sent
    assert repaired > 50
