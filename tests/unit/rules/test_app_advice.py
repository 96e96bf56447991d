"""gpu-count, shared-memory and driver-libraries: what a command line shows will go wrong."""

import shlex

import pytest

from tests.support.builders import Answer, cluster, container, node, pod

VLLM = "vllm/vllm-openai:v0.10.0"
TGI = "ghcr.io/huggingface/text-generation-inference:3.0"
GKE = {"cloud.google.com/gke-accelerator": "nvidia-l4"}
SHM = {"volumeMounts": [{"name": "shm", "mountPath": "/dev/shm/"}]}


def running(line, gpus=1, spec=None, **fields):
    """With an image, the line is its args."""
    fields["args" if "image" in fields else "command"] = shlex.split(line)
    return pod(container(limits={"nvidia.com/gpu": str(gpus)}, **fields), **spec or {})


def script(text):
    return f"bash -ec {shlex.quote(text)}"


def findings(rule, sent, **options):
    verdict = Answer(sent, **options).verdict
    assert verdict.allowed
    assert not verdict.crashes
    return [finding for finding in verdict.findings if finding.rule == rule]


def said(rule, sent, **options):
    return [f"{each.cause}; {each.fix}" for each in findings(rule, sent, **options)]


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (
            running("--model m --tensor-parallel-size 4", image=VLLM),
            "vLLM needs 4 GPUs for --tensor-parallel-size=4, but the container holds 1; "
            "set nvidia.com/gpu to 4, or write --tensor-parallel-size=1",
        ),
        (
            running("vllm serve m -tp 2 -pp=2 --data_parallel_size 2", 4),
            "vLLM needs 8 GPUs for -tp=2 -pp=2 --data_parallel_size=2, but the container holds 4; "
            "set nvidia.com/gpu to 8, or lower those numbers",
        ),
        (
            running("--model m", 2, image=VLLM),
            "vLLM uses 1 GPU by default, so 1 of its 2 would sit idle; "
            "set nvidia.com/gpu to 1, or add --tensor-parallel-size=2",
        ),
        (
            running("python a.py", 4, env={"CUDA_VISIBLE_DEVICES": "0,1"}),
            "CUDA_VISIBLE_DEVICES names 2 GPUs, so 2 of its 4 would sit idle; "
            "set nvidia.com/gpu to 2, or remove CUDA_VISIBLE_DEVICES",
        ),
    ],
)
def test_gpu_count_gives_both_numbers_and_what_to_write(sent, message):
    assert said("gpu-count", sent) == [message]


@pytest.mark.parametrize(
    ("sent", "start"),
    [
        (running("vllm serve m --tensor-parallel 2", 4), "vLLM uses 2"),
        (running("vllm serve $(MODEL) -tp $(TP)", env={"TP": "2"}), "vLLM needs 2"),
        (
            running(script('pip install x && exec vllm serve m \\\n -tp "$TP"'), env={"TP": "2"}),
            "vLLM needs 2",
        ),
        (running(script("vllm serve m $(FLAGS)"), env={"FLAGS": "-tp 2"}), "vLLM needs 2"),
        (running(script("$(RUN)"), env={"RUN": "cd /app && vllm serve m -tp 2"}), "vLLM needs 2"),
        (running(script("vllm serve m -tp '$(TP)'"), env={"TP": "2"}), "vLLM needs 2"),
        (running(script("export TP=2\nvllm serve m -tp ${TP} 2>&1 | tee log")), "vLLM needs 2"),
        (running("python3 -u -m sglang.launch_server --tp 2 --dp 2", 2), "SGLang needs 4"),
        (running("--model-id m --num-shard 2", image=TGI), "TGI needs 2"),
        (running("", 4, image=TGI, env={"NUM_SHARD": "2"}), "TGI uses 2"),
        (running("trtllm-serve m --tp_size 2 --pp_size 2", 2), "TensorRT-LLM needs 4"),
        (running("torchrun --standalone --nproc_per_node=8 a.py", 2), "torchrun needs 8"),
        (running("torchrun --nnodes 4 --nproc-per-node 2 a.py", 8), "torchrun uses 2"),
        (running("torchrun a.py", env={"PET_NPROC_PER_NODE": "2"}), "torchrun needs 2"),
        (running("accelerate launch --num_processes 8 --num_machines 2 a.py", 2), "Accelerate needs 4"),
        (running("deepspeed --num_gpus=4 a.py", 2), "DeepSpeed needs 4"),
        (running("ray start --num-gpus=2 --block"), "Ray needs 2"),
        (running(script("CUDA_VISIBLE_DEVICES=0 python a.py"), 2), "CUDA_VISIBLE_DEVICES names 1"),
    ],
)
def test_gpu_count_reads_each_apps_flags_and_variables(sent, start):
    (message,) = said("gpu-count", sent)

    assert message.startswith(f"{start} GPU")


@pytest.mark.parametrize(
    "line",
    [
        "uv run {}",
        "uv run --frozen --with vllm --python 3.12 -- {}",
        "conda run -n e --no-capture-output {}",
        "micromamba run -p /opt/e {}",
        "timeout 1h {}",
        "timeout -s INT -k 10 1h {}",
        "su app -c '{}'",
        "su -s /bin/bash -c '{}' app",
        "tini -g -- gosu app nice -n 5 stdbuf -oL taskset -c 0-3 {}",
        "env -i A=1 {}",
        "bash -eo pipefail -c '{}'",
    ],
)
def test_gpu_count_sees_through_a_wrapper(line):
    bare = "vllm serve m -tp 4"
    wrapped = line.format(bare)
    (expected,) = said("gpu-count", running(bare))

    assert said("gpu-count", running(wrapped)) == [expected]
    assert said("gpu-count", running(script(wrapped))) == [expected]
    assert said("gpu-count", running(wrapped, image="example.com/app:1")) == [expected]


def test_a_script_of_two_thousand_commands_still_gets_its_advice():
    step = 'export STEP_{0}="$HOME/{0}"\npython prepare.py --shard {0} --output "$STEP_{0}/part.jsonl"\n'
    steps = "".join(step.format(number % 100) for number in range(1000))
    assert len(steps) > 64 * 1024

    assert said("gpu-count", running(script(steps + "vllm serve m -tp 4")))[0].startswith("vLLM needs 4")


@pytest.mark.parametrize("before", ["a;" * 60_000, "$(" * 100], ids=["long", "deep"])
def test_past_the_limits_one_warning_says_what_was_not_checked(before):
    sent = running(script(before + "vllm serve m -tp 4 --device-ids 3"), 2)

    assert Answer(sent).messages == [
        '[gpu-indices] container "app": its command line is longer or more deeply nested than admission '
        "reads for one Pod, so its GPU indices, GPU count, shared memory and driver libraries were not "
        "checked; move the script to a file"
    ]


@pytest.mark.parametrize(
    "sent",
    [
        running("vllm serve m -tp 2 -dp 2", 4),
        running(script("su - app -c 'vllm serve m -tp $TP'"), 2, env={"TP": "4"}),
        running("env -u CUDA_VISIBLE_DEVICES a", 2, env={"CUDA_VISIBLE_DEVICES": "0"}),
        running("bash run.sh -c 'vllm serve m -tp 4'"),
        running("gcloud compute ssh trainer -- vllm serve m -tp 4"),
        running("vllm serve m -tp 8 -pp 2 --nnodes 2", 8),
        running("vllm serve m -tp 16 --distributed-executor-backend ray", 8),
        running(script("bash multi-node.sh --ray_cluster_size=2; vllm serve m -tp 16"), 8),
        running("vllm serve m -dp 16 --data-parallel-size-local 8", 8),
        running("vllm serve --config a.yaml", 2),
        running("vllm serve m -tp $(TP)", 2),
        running(script("vllm serve m --enforce-eager $EXTRA_ARGS"), 2),
        running(script("vllm serve m $MORE"), 2),
        running(script("if big; then TP=2; fi; vllm serve m -tp $TP"), 2, env={"TP": "4"}),
        running(script("source a.sh; vllm serve m -tp $TP"), 2, env={"TP": "4"}),
        running(script("vllm serve a & vllm serve b"), 2),
        running(script("for i in 0 1; do vllm serve m --port 800$i & done"), 2),
        running(script("CUDA_VISIBLE_DEVICES=0 a & CUDA_VISIBLE_DEVICES=1 b"), 2),
        running("vllm serve m --device-ids 1 -tp 2", 2),
        running("python -m sglang.launch_server --tp 8 --dp 8 --enable-dp-attention", 8),
        running("python -m sglang.launch_server --tp 16 --nnodes $(SIZE)", 8),
        running("--model-id m", 2, image=TGI),
        running("mpirun -n 16 trtllm-serve m --tp_size 16", 8),
        running("torchrun --nproc_per_node=gpu a.py", 2),
        running("torchrun --nproc_per_node=1 a.py", 2),
        running("torchrun --nproc_per_node=4 a.py --backend gloo"),
        running("torchrun --standalone a.py --nproc_per_node 4"),
        running("accelerate launch --config_file a.yaml --num_processes 16 a.py", 8),
        running("deepspeed a.py --num_gpus 4"),
        running("ray start --head --num-gpus=0"),
        running("sleep infinity", 2, image=VLLM),
        running(script("echo vllm serve m -tp 4")),
        running("vllm serve m -tp " + "9" * 5000),
        running("vllm serve m -tp 4", spec={"annotations": {"gpu-warden.io/ignore": "gpu-count"}}),
    ],
)
def test_gpu_count_is_silent_where_it_is_sound_or_cannot_know(sent):
    assert said("gpu-count", sent) == []


def test_replicas_of_a_time_sliced_card_are_not_called_idle():
    labels = {"nvidia.com/gpu.sharing-strategy": "time-slicing", "nvidia.com/gpu.replicas": "4"}
    facts = cluster(node(labels=labels, offers={"nvidia.com/gpu": "4"}))

    assert said("gpu-count", running("vllm serve m", 2), facts=facts) == []


def ray_cluster(num_gpus):
    group = {
        "rayStartParams": {"num-gpus": num_gpus},
        "template": {"spec": running("torchrun a.py", 2)["spec"]},
    }
    spec = {"workerGroupSpecs": [group]}
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "r"}, "spec": spec}


def test_a_ray_group_is_judged_by_its_start_parameters_and_gets_its_volume_from_the_operator():
    assert said("gpu-count", ray_cluster("4"))[0].startswith("Ray needs 4 GPUs for --num-gpus=4")
    assert said("gpu-count", ray_cluster("2")) == said("shared-memory", ray_cluster("2")) == []


def test_shared_memory_prints_a_volume_with_a_free_name():
    sent = running("torchrun --nproc_per_node=4 a.py", 4, spec={"volumes": [{"name": "shm", "emptyDir": {}}]})

    (finding,) = findings("shared-memory", sent)

    assert finding.message == (
        '[shared-memory] container "app": torchrun on 4 GPUs can run out of the default 64 MB of /dev/shm; '
        "add the volume {name: shm-2, emptyDir: {medium: Memory}} and mount it at /dev/shm"
    )
    volume, mount = (edit.value for edit in finding.suggestion)
    sent["spec"]["volumes"].append(volume)
    sent["spec"]["containers"][0]["volumeMounts"] = [mount]
    assert (mount["name"], said("shared-memory", sent)) == (volume["name"], [])


@pytest.mark.parametrize(
    ("sent", "is_told"),
    [
        (running("--model m -tp 2", 2, image=VLLM), True),
        (running("--model-id m", 2, image=TGI), True),
        (running("python a.py", 2, image="nvcr.io/nvidia/pytorch:25.01-py3"), True),
        (running("python a.py", 2, env={"NCCL_DEBUG": "INFO"}), True),
        (running("torchrun a.py", 2, **SHM), False),
        (running("torchrun a.py", 2, spec={"hostIPC": True}), False),
        (running("torchrun a.py", 2, env={"NCCL_SHM_DISABLE": "1"}), False),
        (running("torchrun a.py"), False),
        (running("--model m", 2, image=VLLM), False),
        (running("python a.py", 2), False),
        (running(script("pip install torch; sleep infinity"), 8, env={"NCCL_DEBUG": "INFO"}), False),
    ],
)
def test_shared_memory_is_for_jobs_whose_gpus_talk_through_it(sent, is_told):
    assert len(said("shared-memory", sent)) == is_told


@pytest.mark.parametrize(
    ("line", "capabilities", "wanted"),
    [
        ("ffmpeg -i a -c:v h264_nvenc b", "compute,utility", "compute,utility,video"),
        (script("ffmpeg -hwaccel cuda -i a b"), "compute", "compute,video"),
        ("gst-launch-1.0 a ! nvv4l2decoder ! b", "", "compute,utility,video"),
        ("ffmpeg -i a -c:v h264_nvenc b", "compute, video", None),
        ("ffmpeg -i a -c:v h264_nvenc b", "all", None),
        ("ffmpeg -i a -c:v h264_nvenc b", None, None),
        ("ffmpeg -i h264_nvenc.mkv -c:v libx264 b", "compute", None),
    ],
)
def test_nvenc_and_nvdec_need_the_video_capability(line, capabilities, wanted):
    sent = running(line, env={} if capabilities is None else {"NVIDIA_DRIVER_CAPABILITIES": capabilities})

    values = [finding.suggestion[0].value for finding in findings("driver-libraries", sent)]

    assert values == ([wanted] if wanted else [])
    assert said("driver-libraries", sent, facts=cluster(node(labels=GKE))) == []


@pytest.mark.parametrize(
    ("line", "path", "nodes", "is_told"),
    [
        ("serve", "/usr/local/lib", [GKE], True),
        ("serve", "/opt/lib:$(LD_LIBRARY_PATH)", [GKE], True),
        ("serve", "/opt/lib:/usr/local/nvidia/lib64/", [GKE], False),
        ("serve", "/opt/lib:$(OTHER)", [GKE], False),
        (script("ldconfig /usr/local/nvidia/lib64; serve"), "/opt/lib", [GKE], False),
        ("serve", "/usr/local/lib", [GKE, {}], False),
        ("serve", "/usr/local/lib", [GKE | {"gke-no-default-nvidia-gpu-device-plugin": "true"}], False),
    ],
)
def test_on_gke_the_library_path_must_keep_the_driver(line, path, nodes, is_told):
    facts = cluster(*(node(f"n{number}", labels) for number, labels in enumerate(nodes)))

    told = said("driver-libraries", running(line, env={"LD_LIBRARY_PATH": path}), facts=facts)

    assert told == is_told * [
        "its LD_LIBRARY_PATH leaves out /usr/local/nvidia/lib64, where GKE mounts the driver; "
        "add that folder to it"
    ]


def test_with_no_cluster_a_selector_shows_gke():
    env = {"LD_LIBRARY_PATH": "/opt/lib"}

    assert len(said("driver-libraries", running("serve", spec={"nodeSelector": GKE}, env=env))) == 1
    assert said("driver-libraries", running("serve", env=env)) == []
