"""What shows that a container expects a GPU."""

import shlex

import pytest

from tests.support.builders import container
from webhook.analysis.commands.gpu_use import gpu_sign
from webhook.model.pod.model import CONTAINER, Container

VLLM = "vllm/vllm-openai:v0.10.0"


@pytest.mark.parametrize(
    ("command", "fields", "sign"),
    [
        ("", {"image": VLLM, "args": ["--model", "m"]}, "runs vLLM, which needs a GPU"),
        ("sh -c 'cd /app && python -m sglang.launch_server'", {}, "runs SGLang, which needs a GPU"),
        ("nvidia-smi -l 5", {}, "runs nvidia-smi"),
        ("", {"args": ["--device", "cuda:0"]}, "passes --device cuda:0"),
        ("ffmpeg -i a -c:v hevc_nvenc b", {}, "passes hevc_nvenc"),
        ("ray start --num-gpus 2", {}, "starts Ray with --num-gpus=2"),
        ("", {"env": {"CUDA_VISIBLE_DEVICES": "0"}}, "sets CUDA_VISIBLE_DEVICES=0"),
        ("serve", {"env": {"WHISPER_DEVICE": "cuda"}}, "sets WHISPER_DEVICE=cuda"),
        ("hf download m", {"image": VLLM, "env": {"CUDA_VISIBLE_DEVICES": "0"}}, None),
        ("sleep infinity", {"image": "nvidia/cuda:12.4.1-base"}, None),
        ("vllm bench serve", {"image": VLLM}, None),
        ("", {"image": "vllm/vllm-openai-cpu:v0.10.0"}, None),
        ("vllm serve m --device cpu", {}, None),
        ("vllm serve m", {"limits": {"google.com/tpu": "4"}}, None),
        ("sh -c 'source venv; vllm serve m'", {"env": {"NEURON_RT_VISIBLE_CORES": "0-3"}}, None),
        ("sh -c 'nvidia-smi || true'", {}, None),
        ("sh -c 'echo --device cuda'", {}, None),
        ("serve --gpu-id -1 --use-gpu false", {"env": {"CUDA_VISIBLE_DEVICES": ""}}, None),
        ("torchrun a.py", {}, None),
    ],
)
def test_a_sign_is_a_use_of_a_gpu_and_not_a_mention(command, fields, sign):
    raw = container(command=shlex.split(command), **fields)

    assert gpu_sign(Container(raw, CONTAINER, ())) == sign
