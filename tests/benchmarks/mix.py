"""The load: distinct reviews, filled in as an API server fills them in, and nodes of real size."""

import random

from tests.support.builders import GPU, NVD, PRIVILEGED, container, node, pod

KINDS = ("gpu", "mig", "hami", "plain", "denied")
_MIG = ("1g.10gb", "2g.20gb", "3g.40gb")
_FAULTS = (
    {"nvidia.com/GPU": "1"},
    {"nvidia.com/gpu": "500m"},
    {"nvidia.com/mig-1g.10g": "1"},
    {**GPU, "nvidia.com/gpumem": "3G"},
    {**GPU, "nvidia.com/gpucores": "150"},
)
_TOKEN_VOLUME = {
    "name": "kube-api-access-x7k2p",
    "projected": {
        "sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {
                "downwardAPI": {
                    "items": [
                        {
                            "path": "namespace",
                            "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"},
                        }
                    ]
                }
            },
        ],
        "defaultMode": 420,
    },
}


def _gpu_limits(kind, rng):
    if kind == "gpu":
        return {"nvidia.com/gpu": rng.choice("1124")}
    if kind == "mig":
        return {f"nvidia.com/mig-{rng.choice(_MIG)}": "1"}
    if kind == "hami":
        return {
            **GPU,
            "nvidia.com/gpumem": f"{rng.randint(1, 15)}k",
            "nvidia.com/gpucores": f"{rng.randint(1, 9)}0",
        }
    return rng.choice(_FAULTS) if kind == "denied" else {}


def authored_pod(kind, index, rng):
    """A quarter of the GPU Pods are privileged and a tenth set the variable; a quarter have a sidecar."""
    limits = {
        "cpu": rng.choice(["500m", "2", "4"]),
        "memory": f"{rng.randint(1, 32)}Gi",
        **_gpu_limits(kind, rng),
    }
    env = {
        "LOG_LEVEL": rng.choice(["info", "debug"]),
        "STREAM_URL": f"rtsp://camera-{index}.example.com/main",
    }
    if kind != "plain" and rng.random() < 0.1:
        env[NVD] = "all"
    if kind == "gpu" and rng.random() < 0.2:
        env["CUDA_VISIBLE_DEVICES"] = rng.choice("0123")
    app = container(
        f"app-{index}", limits, env, command=["python", "serve.py"], args=[f"--port={8000 + index}"]
    )
    if kind != "plain" and rng.random() < 0.25:
        app["securityContext"] = PRIVILEGED
    sidecars = [container("logs", {"cpu": "100m", "memory": "64Mi"})] if rng.random() < 0.25 else []
    return pod(app, *sidecars, name=f"{kind}-{index}")


def _with_defaults(authored):
    for each in authored["spec"]["containers"]:
        each["resources"]["requests"] = dict(each["resources"]["limits"])
        mount = {"name": _TOKEN_VOLUME["name"], "readOnly": True}
        each["volumeMounts"] = [mount | {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]
        each |= {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
        each["imagePullPolicy"] = "IfNotPresent"
    authored["metadata"] |= {
        "namespace": "team",
        "labels": {"app": authored["metadata"]["name"], "team": "vision"},
    }
    authored["spec"] |= {
        "volumes": [_TOKEN_VOLUME],
        "restartPolicy": "Always",
        "terminationGracePeriodSeconds": 30,
        "dnsPolicy": "ClusterFirst",
        "serviceAccountName": "default",
        "serviceAccount": "default",
        "securityContext": {},
        "schedulerName": "default-scheduler",
        "tolerations": [
            {
                "key": f"node.kubernetes.io/{state}",
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 300,
            }
            for state in ("not-ready", "unreachable")
        ],
        "priority": 0,
        "enableServiceLinks": True,
        "preemptionPolicy": "PreemptLowerPriority",
    }
    return authored | {"status": {}}


def review_of(sent, uid):
    kind, resource = (
        {"group": "", "version": "v1", "kind": "Pod"},
        {"group": "", "version": "v1", "resource": "pods"},
    )
    request = {
        "uid": uid,
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "name": sent["metadata"]["name"],
        "namespace": "team",
        "operation": "CREATE",
        "userInfo": {
            "username": "system:serviceaccount:team:launcher",
            "groups": ["system:serviceaccounts", "system:authenticated"],
        },
        "object": sent,
        "oldObject": None,
        "dryRun": False,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1", "fieldManager": "launcher"},
    }
    return {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}


def reviews(count=250):
    """Equal parts of each kind. A uid begins with the right answer, `allow` or `deny`."""
    rng = random.Random(1)
    kinds = [KINDS[index % len(KINDS)] for index in range(count)]
    return [
        review_of(
            _with_defaults(authored_pod(kind, index, rng)),
            f"{'deny' if kind == 'denied' else 'allow'}-{index}-@",
        )
        for index, kind in enumerate(kinds)
    ]


def real_sized_node(index):
    """One of 20 shapes. Feature discovery's labels and the kubelet's image list make it about 14 KB."""
    shape = index % 20
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{each}": "true" for each in range(70)}
    labels |= {
        "node.kubernetes.io/instance-type": f"gpu-{shape}",
        "nvidia.com/gpu.product": f"NVIDIA-Model-{shape}",
        "nvidia.com/gpu.memory": str(16384 * (1 + shape % 5)),
        "nvidia.com/gpu.count": "8",
        "nvidia.com/mig.strategy": "mixed",
    }
    offers = {"nvidia.com/gpu": "8", "cpu": str(32 + shape)}
    if shape % 5 == 1:
        offers |= {"nvidia.com/gpu": "4"} | {f"nvidia.com/mig-{profile}": "2" for profile in _MIG}
    built = node(f"gpu-{index:05}", labels, offers)
    if shape % 5 == 2:
        cards = "".join(f"GPU-{index:08}-{card},10,32768,100,NVIDIA-Model,0,true:" for card in range(8))
        built["metadata"]["annotations"] = {"hami.io/node-nvidia-register": cards}
        built["status"]["allocatable"]["nvidia.com/gpu"] = "80"
    built["status"]["images"] = [
        {
            "names": [
                f"example.com/team/image-{each}@sha256:{each:064x}",
                f"example.com/team/image-{each}:1",
            ],
            "sizeBytes": 10**9,
        }
        for each in range(50)
    ]
    return built
