"""Indices in env, command and args."""

import pytest

from tests.support.indices.running import Admission, app, pod
from tests.support.indices.samples import SCRIPTS, after, before
from webhook.analysis.fleet.snapshot import Fleet

VISIBLE = "CUDA_VISIBLE_DEVICES"


@pytest.mark.parametrize(
    ("gpus", "given", "expected"),
    [
        (1, [3, 5], [0, 0]),
        (2, [2, 3], [0, 1]),
        (2, [2, 1], [1, 0]),
        (2, [1, 1], [1, 1]),
        (4, [3, 1], [3, 1]),
        (4, [7, 1], [1, 0]),
        (2, [4, 5, 6], [0, 1, 0]),
    ],
)
def test_one_map_covers_env_and_args(gpus, given, expected):
    container = app(gpus, env={"GPU_ID": str(given[0])}, args=[f"--gpu-id={n}" for n in given[1:]])

    result = Admission(pod(container))

    assert [result.env["GPU_ID"], *(arg[-1] for arg in result.app["args"])] == [*map(str, expected)]


@pytest.mark.parametrize(
    ("gpus", "visible", "device", "expected"),
    [
        (2, "2,3", 1, ("0,1", 1)),
        (2, "3,2", 0, ("1,0", 0)),
        (2, "3", 3, ("0", 0)),
        (2, "1", 1, ("1", 0)),
        (1, "2,3", 1, ("0", 0)),
        (1, "-1", 1, ("-1", 1)),
        (1, "", 1, ("", 1)),
    ],
)
def test_devices_count_within_the_visible_list(gpus, visible, device, expected):
    result = Admission(pod(app(gpus, env={VISIBLE: visible}, args=[f"--device=cuda:{device}"])))

    assert (result.env[VISIBLE], int(result.app["args"][0][-1])) == expected


def test_each_command_counts_within_its_own_list():
    script = f"{VISIBLE}=«6|0» a --device cuda:0 & {VISIBLE}=«7|1» b --device cuda:«7|0» & c --gpu-id «7|1»"

    result = Admission(pod(app(2, command=["sh", "-c", before(script)])))

    assert result.app["command"][2] == after(script)


def test_ultralytics_overwrites_the_visible_list_and_so_counts_among_all():
    result = Admission(pod(app(2, env={VISIBLE: "1"}, args=["yolo", "train", "device=1"])))

    assert result.messages == []


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("command", [["/bin/bash", "-c", "--"], ["tini", "--", "sh", "-exc"], None])
def test_a_shell_string_is_searched(script, command):
    fields = {"command": command, "args": [before(script)]} if command else {"args": ["-c", before(script)]}

    assert Admission(pod(app(**fields))).app["args"][-1] == after(script)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((["run", "--gpu-id"], ["3", "4"]), (["run", "--gpu-id"], ["0", "4"])),
        ((["run", "--gpu-ids", "2"], ["3"]), (["run", "--gpu-ids", "0"], ["3"])),
        ((["run", ""], ["--gpu-ids", "2", "3", "", "x"]), (["run", ""], ["--gpu-ids", "0", "", "x"])),
        ((["run", "--gpu-id=1"], ["--gpu-id=1"]), (["run", "--gpu-id=0"], ["--gpu-id=0"])),
        ((["run"], ["--prompt", "use --gpu-id 3"]), (["run"], ["--prompt", "use --gpu-id 3"])),
        ((["run"], ["--gpu-ids", "2", "", "3"]), (["run"], ["--gpu-ids", "0", "", "3"])),
    ],
)
def test_argument_lists(given, expected):
    result = Admission(pod(app(command=given[0], args=given[1])))

    assert (result.app["command"], result.app["args"]) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LLAMA_ARG_MAIN_GPU", "«1|0»"),
        ("EMBEDDING_DEVICE", "cuda:«2|0»"),
        ("EXTRA_ARGS", "--batch 3 --gpu-id «3|0»"),
        ("PIPELINE", "videotestsrc ! nvinfer gpu-id=«3|0» ! fakesink"),
        ("SETTINGS", '{"gpu_ids": [«2, 3|0»]}'),
        ("SETTINGS", "[property]\ngpu-id=«3|0»\n"),
        ("NUM_GPUS", "2"),
        ("CAMERA_DEVICE", "1"),
        ("CUDA_DEVICE_MAX_CONNECTIONS", "1"),
        ("RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES", "1"),
        ("TPU_VISIBLE_DEVICES", "2,3"),
        ("USE_GPU", "1"),
    ],
)
def test_variables(name, value):
    result = Admission(pod(app(env={name: before(value)})))

    assert result.env[name] == after(value)
    assert bool(result.messages) == ("«" in value)


def test_the_message_says_what_changed():
    assert Admission(pod(app(2, env={VISIBLE: "2,3"}))).messages == [
        (
            '[gpu-indices] container "app": it has GPUs 0 and 1; '
            "gpu-warden changed CUDA_VISIBLE_DEVICES 2,3 -> 0,1 in env"
        )
    ]


def test_sharing_a_gpu_names_the_counts_that_no_longer_fit():
    container = app(2, env={VISIBLE: "4,5,6,7", "WORLD_SIZE": "2"}, args=["--num_processes", "4"])

    result = Admission(pod(container))

    assert (result.env[VISIBLE], result.app["args"]) == ("0,1", ["--num_processes", "4"])
    assert result.messages[-1].endswith("some now share one; lower num_processes to match, or use 4 GPUs")


def test_an_unsure_flag_stays_until_it_is_declared():
    container = app(args=["--gpu", "3"])

    unsure = Admission(pod(container))
    annotated = Admission(pod(container, annotations={"gpu-warden.io/index-keys": "card, --gpu"}))
    by_policy = Admission(pod(container), index_keys=("gpu",))

    assert unsure.app["args"] == ["--gpu", "3"]
    assert unsure.messages[0].endswith('if it is one, add the annotation gpu-warden.io/index-keys: "gpu"')
    assert annotated.app["args"] == by_policy.app["args"] == ["--gpu", "0"]


def test_a_variable_that_feeds_an_index_is_reported():
    result = Admission(pod(app(env={"CARD": "3"}, args=["--gpu-id=$(CARD)"])))

    assert result.env["CARD"] == "3"
    assert "CARD 3 in env may be a GPU index" in result.messages[0]


def test_an_unknown_count_changes_nothing_and_warns():
    container = app(env={VISIBLE: "2,3"}, resources={"limits": {"nvidia.com/gpu.shared": 2}})

    result = Admission(pod(container))

    assert result.env[VISIBLE] == "2,3"
    assert "does not show how many distinct GPUs" in result.messages[0]


def test_replicas_of_a_time_sliced_plain_name_are_an_unknown_count():
    labels = {"nvidia.com/gpu.replicas": "4", "nvidia.com/gpu.sharing-strategy": "time-slicing"}
    node = {"metadata": {"name": "a", "labels": labels}, "status": {"allocatable": {"nvidia.com/gpu": "4"}}}
    fleet = Fleet.from_objects([node])

    assert Admission(pod(app(2, env={VISIBLE: "2,3"})), fleet=fleet).env[VISIBLE] == "2,3"
    assert Admission(pod(app(1, env={VISIBLE: "3"})), fleet=fleet).env[VISIBLE] == "0"


def test_each_container_has_its_own_map_and_one_without_a_gpu_has_none():
    env = {VISIBLE: "2,3"}

    result = Admission(pod(app(2, env=env), app(1, "one", env=env), app(name="none", env=env, resources={})))

    assert [each["env"][0]["value"] for each in result.pod["spec"]["containers"]] == ["0,1", "0", "2,3"]


def test_a_config_maps_variables_are_overridden_in_env():
    reference = {"configMapKeyRef": {"name": "settings", "key": "card"}}
    container = app(
        2,
        env={"GPU_ID": reference, "LATER": "$(APP_DEVICE)"},
        envFrom=[{"configMapRef": {"name": "settings"}, "prefix": "APP_"}],
    )

    result = Admission(pod(container), {"settings": {"card": "6", "DEVICE": "cuda:7", "TOKEN": "hunter2"}})

    assert list(result.env.items()) == [("APP_DEVICE", "cuda:1"), ("GPU_ID", "0"), ("LATER", "$(APP_DEVICE)")]
    assert result.init == []


def test_a_config_maps_text_is_never_copied_into_the_pod():
    container = app(2, env={"GPU_ID": "7"}, envFrom=[{"configMapRef": {"name": "settings"}}])
    config_maps = {"settings": {"ARGS": "--gpu-id 5 --token hunter2"}}

    result = Admission(pod(container), config_maps)

    assert 'gpu-id 5 in env (ConfigMap "settings") was left as it is' in result.messages[-1]
    assert "hunter2" not in repr((result.pod, result.verdict.warnings))
    assert Admission(result.pod, config_maps).verdict.patch == []


def test_one_text_is_read_by_what_its_container_makes_of_it():
    """Both are run twice, as the second time the finder has seen the text."""
    post, flag = ["curl", "-d", "gpu_id=3", "$(URL)"], ["--device-ids", "3"]

    for _ in range(2):
        urls = ("http://localhost/load", "http://queue/jobs")
        posted = [Admission(pod(app(command=post, env={"URL": url}))).app["command"][2] for url in urls]
        images = ("vllm/vllm-openai:v0.20.0", "example.com/app:1")
        passed = [Admission(pod(app(args=flag, image=image))).app["args"][1] for image in images]

        assert (posted, passed) == (["gpu_id=0", "gpu_id=3"], ["0", "3"])


@pytest.mark.parametrize(
    ("gpus", "line", "named"),
    [
        (2, "llama-server -ts 0,0,1,1", "ts 2,3"),
        (1, "llama-server --tensor-split 0.6/0.4", "tensor-split 0,1"),
        (2, "LLAMA_ARG_TENSOR_SPLIT=1,1,1 serve", "LLAMA_ARG_TENSOR_SPLIT 0,1,2"),
        (2, "llama-server -ts 3,1", None),
        (2, "llama-server -ts 3,1,0,0", None),
        (2, "llama-server -dev CUDA1,CUDA2 -ts 3,1", None),
        (1, "llama-server -ts 3,1 --rpc other:50052", None),
        (1, "other --tensor-split 3,1", None),
    ],
)
def test_llama_cpp_gives_a_share_to_each_gpu_in_turn(gpus, line, named):
    result = Admission(pod(app(gpus, command=["sh", "-c", line])))

    told = [message for message in result.messages if "shares that go by position" in message]
    assert [message.split(": ")[1].split(" in the command")[0] for message in told] == [named] * bool(named)
