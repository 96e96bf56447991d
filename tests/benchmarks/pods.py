"""The built-in load: seeded Pods with the size, command lines and volumes of public GPU manifests."""

import random

from tests.support.builders import NVD, PRIVILEGED, container, pod

_MODELS = ("acme/chat-8b-instruct", "acme/coder-32b-awq", "lab/vision-large-v2", "lab/embed-base")
_VARIABLES = {
    "HF_HOME": "/models/cache",
    "LOG_LEVEL": "info",
    "NCCL_DEBUG": "WARN",
    "NCCL_SOCKET_IFNAME": "eth0",
    "OMP_NUM_THREADS": "8",
    "PORT": "8000",
    "PYTHONUNBUFFERED": "1",
    "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
    "TOKENIZERS_PARALLELISM": "false",
    "TRACING_ENDPOINT": "http://collector.observability.svc:4317",
}
_TOKEN = {"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "token"}}}
_SHARED_MEMORY = "/dev/shm", {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "8Gi"}}
_MODEL_FOLDER = (
    "/models",
    {"name": "models", "hostPath": {"path": "/mnt/models", "type": "DirectoryOrCreate"}},
)
_DATA = "/data", {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}


def _command_line(rng, gpus):
    model = rng.choice(_MODELS)
    serving = [
        *("--host", "0.0.0.0", "--port", "8000", "--served-model-name", model.partition("/")[2]),
        *("--tensor-parallel-size", str(gpus), "--max-model-len", rng.choice(["8192", "32768"])),
        *rng.sample(["--enable-prefix-caching", "--trust-remote-code", "--gpu-memory-utilization=0.9"], 2),
    ]
    scripts = [
        f"vllm serve {model} \\\n  {' '.join(serving)}",
        f"set -e\nulimit -n 65536\npython3 -m sglang.launch_server --model-path {model} --tp {gpus} \\\n"
        '  --host 0.0.0.0 --port "${PORT:-8000}" --mem-fraction-static 0.85 2>&1 | tee /tmp/server.log',
        f"cd /workspace && torchrun --nproc_per_node={gpus} train.py --model {model} "
        f"--epochs {rng.randint(1, 9)} --batch-size 32 --output /data/run-$(date +%s)",
    ]
    return rng.choices(
        [
            {"command": ["/bin/sh", "-c"], "args": [rng.choice(scripts)]},
            {"command": ["python3", "-m", "vllm.entrypoints.openai.api_server", "--model", model, *serving]},
            {"command": ["python", "serve.py"], "args": ["--workers=2"]},
            {},
        ],
        [9, 4, 3, 4],
    )[0]


def _probe(seconds):
    return {"httpGet": {"path": "/health", "port": 8000}, "initialDelaySeconds": seconds, "periodSeconds": 10}


def _mount(sent, path, volume):
    sent["spec"].setdefault("volumes", []).append(volume)
    sent["spec"]["containers"][0].setdefault("volumeMounts", []).append(
        {"name": volume["name"], "mountPath": path}
    )


def _sound(rng, index):
    gpus = rng.choices([1, 2, 4, 8], [7, 1, 1, 1])[0]
    limits = {"nvidia.com/gpu": str(gpus)}
    if rng.random() < 0.4:
        limits |= {"cpu": rng.choice(["2", "8"]), "memory": f"{rng.randint(8, 64)}Gi"}
    chosen = rng.sample(sorted(_VARIABLES), rng.choice([0, 0, 1, 1, 3, 4, 6, 9]))
    env = [{"name": name, "value": _VARIABLES[name]} for name in chosen] + [_TOKEN] * (rng.random() < 0.3)
    app = container("server", limits, env or None, **_command_line(rng, gpus))
    if "cpu" in limits:
        app["resources"]["requests"] = limits | {"ephemeral-storage": "40Gi"}
    if rng.random() < 0.3:
        app |= {"readinessProbe": _probe(5), "livenessProbe": _probe(120), "startupProbe": _probe(30)}
        app |= {"ports": [{"name": "http", "containerPort": 8000}], "imagePullPolicy": "IfNotPresent"}
    app["image"] = f"registry.example.com/machine-learning/inference-server:v0.{rng.randint(6, 11)}.1"
    sent = pod(app, name=f"model-{index}")
    sent["metadata"]["labels"] = {
        "app": f"model-{index}",
        "team": "inference",
        "app.kubernetes.io/part-of": "serving",
    }
    if rng.random() < 0.3:
        sent["metadata"]["annotations"] = {"prometheus.io/scrape": "true", "prometheus.io/port": "8000"}
    for share, mount in ((1 if gpus > 1 else 0.35, _SHARED_MEMORY), (0.45, _MODEL_FOLDER), (0.1, _DATA)):
        if rng.random() < share:
            _mount(sent, *mount)
    spec = sent["spec"]
    if rng.random() < 0.4:
        spec["nodeSelector"] = {"node.kubernetes.io/instance-type": f"gpu-{rng.choice([0, 3, 4])}"}
    elif rng.random() < 0.2:
        pool = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["gpu-3", "gpu-4"]}
        required = {"nodeSelectorTerms": [{"matchExpressions": [pool]}]}
        spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    if rng.random() < 0.13:
        spec["tolerations"] = [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]
    if rng.random() < 0.14:
        download = f"hub download {rng.choice(_MODELS)} --local-dir /models && echo done"
        spec["initContainers"] = [container("download", env=[_TOKEN], command=["sh", "-c", download])]
    if rng.random() < 0.12:
        spec["containers"].append(container("metrics", {"cpu": "100m"}, args=["--listen=:9090"]))
    return sent


def _with_config(sent, index):
    _mount(sent, "/etc/app", {"name": "config", "configMap": {"name": f"config-{index % 20}"}})
    return sent


def _set(sent, name, value):
    sent["spec"]["containers"][0].setdefault("env", []).append({"name": name, "value": value})
    return sent


def typical(count=350):
    """Of each 50, two mount a ConfigMap, and one each is privileged, sets the variable, or is misspelt."""
    rng = random.Random(1)
    made = [_sound(rng, index) for index in range(count)]
    for index, sent in enumerate(made):
        app = sent["spec"]["containers"][0]
        match index % 50:
            case 1 | 2:
                _with_config(sent, index)
            case 3:
                app["securityContext"] = PRIVILEGED
            case 4:
                _set(sent, NVD, "all")
            case 5:
                app["resources"] = {"limits": {"nvidia.com/GPU": "1"}}
    return made


def with_an_index(count=100):
    """Each names its GPUs by their numbers on the node."""
    rng = random.Random(2)
    made = [_sound(rng, index) for index in range(count)]
    for sent in made:
        gpus = int(sent["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"])
        _set(sent, "CUDA_VISIBLE_DEVICES", ",".join(str(8 + each) for each in range(gpus)))
    return made


def with_a_config_map(count=100):
    rng = random.Random(3)
    return [_with_config(_sound(rng, index), index) for index in range(count)]
