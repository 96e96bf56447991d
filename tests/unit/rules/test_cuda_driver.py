import pytest

from tests.support.builders import pod
from tests.support.fleets import GPU, container, gpu_node, said

CUDA_13 = "nvidia/cuda:13.0.0-runtime-ubuntu24.04"


def card(product="NVIDIA-GeForce-RTX-2080-Ti", cuda=12, compute=7):
    labels = {
        f"{GPU}.product": product,
        "nvidia.com/cuda.runtime-version.major": str(cuda),
        f"{GPU}.compute.major": str(compute),
        f"{GPU}.compute.minor": "5",
    }
    return gpu_node(f"{product}-{cuda}-{compute}", labels=labels)


def running(image="example.com/app:1", **fields):
    return pod(containers=[container({GPU: 1}, image=image, **fields)])


def test_the_whole_messages():
    assert said("cuda-driver", running(CUDA_13), [card()]) == (
        'container "app": CUDA will not start: its image is built for CUDA 13, and the nodes that suit it '
        "support up to CUDA 12; use an image for CUDA 12, or upgrade the driver"
    )
    assert said("cuda-driver", running(args=["--dtype", "bfloat16"]), [card()]) == (
        'container "app": bfloat16 needs compute capability 8.0, and the GPUs that suit it have 7.5; '
        "write float16, or use a newer GPU"
    )


@pytest.mark.parametrize(
    ("image", "warned"),
    [
        ("nvcr.io/nvidia/cuda:13.0.1-base-ubi9@sha256:" + "0" * 64, True),
        ("pytorch/pytorch:2.9.0-cuda13.0-cudnn9-runtime", True),
        ("registry.example.com:5000/vllm:v0.11.0-cu130", True),
        ("nvidia/cuda:12.9.0-base-ubuntu24.04", False),
        ("pytorch/pytorch:1.1.0-cuda10.0-cudnn7.5-runtime", False),
        ("example.com/cuda13/app:13.1", False),
        ("example.com:13/cuda13", False),
        ("example.com/app:barracuda13", False),
        ("example.com/app:cuda12-cuda13", False),
        ("example.com/app:cuda-1334fe0", False),
        ("example.com/app:cuda-13af4e0", False),
        ("{{ image }}", False),
    ],
)
def test_the_version_comes_from_the_tag_alone(image, warned):
    assert bool(said("cuda-driver", running(image), [card()])) == warned


@pytest.mark.parametrize(
    ("nodes", "policy", "warned"),
    [
        ([card("Tesla-T4")], {}, False),
        ([card("Tesla-T4", cuda=11)], {}, True),
        ([card(), card(cuda=13)], {}, False),
        ([card(), gpu_node("unlabelled")], {}, False),
        ([card(cuda="new")], {}, False),
        ([card()], {"autoscaler": True}, False),
    ],
)
def test_forward_compatibility_or_another_node_may_run_it(nodes, policy, warned):
    assert bool(said("cuda-driver", running(CUDA_13), nodes, **policy)) == warned


@pytest.mark.parametrize(
    ("script", "warned"),
    [
        ("vllm serve m --dtype=bfloat16", True),
        ("vllm serve m \\\n  --dtype 'bfloat16'", True),
        ("vllm serve m --dtype $DTYPE # --dtype bfloat16", False),
        ("if new; then run --dtype bfloat16; else run --dtype half; fi", False),
        ("vllm serve org/model-bf16 --kv-cache-dtype bfloat16", False),
    ],
)
def test_only_a_plain_bfloat16_counts(script, warned):
    manifest = running(command=["sh", "-c", script])

    assert bool(said("cuda-driver", manifest, [card()])) == warned
    assert said("cuda-driver", manifest, [card(), card(compute=8)]) == ""
