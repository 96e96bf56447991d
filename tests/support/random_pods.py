"""Seeded Pods that mix every kind of grant with every route, in any spelling."""

from tests.support.builders import NVD, container, pod

GRANTS = [
    None,
    None,
    {"cpu": "1"},
    {"nvidia.com/gpu": "0"},
    {"nvidia.com/gpu": "1"},
    {"nvidia.com/gpu": "1"},
    {"nvidia.com/gpu": "2"},
    {"nvidia.com/gpu.shared": "1"},
    {"nvidia.com/mig-1g.10gb": "1"},
    {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "3k"},
    {"nvidia.com/gpumem": "3k"},
    {"nvidia.com/gpu": "0", "nvidia.com/gpumem": "3k"},
    {"volcano.sh/vgpu-memory": "1k"},
    {"aliyun.com/gpu-mem": "3"},
    {"aliyun.com/gpu-count": "1"},
    {"nvidia.com/vgpu": "1"},
    {"amd.com/gpu": "1"},
]
FAULTS = [{"nvidia.com/GPU": "1"}, {"nvidia.com/gpu": "500m"}, {"nvidia.com/mig-1g.5g": "1"}]
VARIABLES = [
    *[NVD] * 4,
    "AMD_VISIBLE_DEVICES",
    "DOCKER_RESOURCE_GPU",
    "NVIDIA_MIG_CONFIG_DEVICES",
    "NVIDIA_MIG_MONITOR_DEVICES",
    "NVIDIA_IMEX_CHANNELS",
    "CUDA_DISABLE_CONTROL",
    "CUDA_VISIBLE_DEVICES",
    "GPU_ID",
    "WANTED",
]
VALUES = [
    "all",
    "0",
    "3",
    "2,3",
    "",
    "void",
    "none",
    "VOID",
    " all",
    "$(WANTED)",
    f"$({NVD})",
    "nvidia.com/gpu=all",
]
CAPABILITIES = ["SYS_ADMIN", "sys_admin", "CAP_SYS_ADMIN", "ALL", "all", "SYS_MODULE", "IPC_LOCK", "chown"]
MOUNTS = [
    "/var/run/nvidia-container-devices/all",
    "var/run/nvidia-container-devices/0",
    "//var/run/x/../nvidia-container-devices1",
    "/data",
    "/scratch",
]
HOST_PATHS = [
    "/dev/null",
    "/dev/shm",
    "/dev/shm/",
    "/dev/shm/link",
    "/",
    "/dev/nvidia3",
    "/etc/cdi",
    "/dev/video0",
    "/dev/infiniband",
    "/models",
]
ANNOTATIONS = [
    "cdi.k8s.io/a",
    "nvidia.cdi.k8s.io",
    "nvidia.cdi.k8s.io/pod",
    "devices.gke.io/container.c0",
    "devices.crio.io",
    "hami.io/vgpu-devices-to-allocate",
    "a/b",
]


def _env_entry(rng):
    name = rng.choice(VARIABLES)
    if rng.random() < 0.15:
        return {"name": name, "valueFrom": {"configMapKeyRef": {"name": "tenant", "key": NVD}}}
    return {"name": name, "value": rng.choice(VALUES)}


def _container(rng, name, volumes):
    limits = rng.choice(FAULTS if rng.random() < 0.03 else GRANTS)
    built = container(name, limits, [_env_entry(rng) for _ in range(rng.randrange(4))] or None)
    if rng.random() < 0.15:
        built["securityContext"] = {"privileged": rng.random() < 0.8}
    if rng.random() < 0.08:
        built.setdefault("securityContext", {})["capabilities"] = {"add": [rng.choice(CAPABILITIES)]}
    if rng.random() < 0.15:
        source = {rng.choice(["configMapRef", "secretRef"]): {"name": "tenant"}}
        built["envFrom"] = [source | {"prefix": rng.choice(["", "N", "NVIDIA_", "DOCKER_", "APP_", "APP_"])}]
    if rng.random() < 0.15:
        source = rng.choice([{"emptyDir": {}}, {"hostPath": {"path": rng.choice(HOST_PATHS)}}])
        volumes.append({"name": name, **source})
        built["volumeMounts"] = [{"name": name, "mountPath": rng.choice(MOUNTS)}]
    if rng.random() < 0.2:
        built["args"] = rng.choice([["--device=cuda:3"], ["--gpu-id", "2"], ["--lr", "3"]])
    if rng.random() < 0.05:
        built.setdefault("resources", {})["claims"] = [{"name": "claim"}]
    return built


def random_pod(rng):
    volumes = []
    built = pod(*(_container(rng, f"c{index}", volumes) for index in range(rng.randint(1, 2))))
    spec = built["spec"]
    if rng.random() < 0.3:
        spec["initContainers"] = [
            _container(rng, "init", volumes) | rng.choice([{}, {"restartPolicy": "Always"}])
        ]
    if volumes:
        spec["volumes"] = volumes
    if "'claims'" in str(spec):
        spec["resourceClaims"] = [{"name": "claim", "resourceClaimName": "later"}]
    for field, value in (("hostPID", True), ("nodeName", "cpu-only"), ("nodeSelector", {"zone": "a"})):
        if rng.random() < 0.05:
            spec[field] = value
    if rng.random() < 0.1:
        built["metadata"]["annotations"] = {rng.choice(ANNOTATIONS): "nvidia.com/gpu=all"}
    elif rng.random() < 0.1:
        built["metadata"]["annotations"] = {"gpu-fraction": "0.5"}
        spec["schedulerName"] = rng.choice(["default-scheduler", "kai-scheduler"])
    return built
