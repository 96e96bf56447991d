"""Sound objects that once drew a warning, a denial or `void`."""

from tests.support.custom_kinds import custom, training_runtime
from tests.support.fleets import GPU, container, pod_asking

VLLM = "vllm/vllm-openai:v0.10.0"
TGI = "ghcr.io/huggingface/text-generation-inference:3.0"


def running(line, limits=(), **fields):
    return pod_asking(containers=[container(limits, command=["sh", "-c", line], **fields)])


def holding(app):
    return {"spec": {"containers": [app]}}


def tensor_fusion(*containers, named=""):
    metadata = {
        "name": "fused",
        "labels": {"tensor-fusion.ai/enabled": "true"},
        "annotations": {"tensor-fusion.ai/inject-container": named} if named else {},
    }
    return {**pod_asking(containers=list(containers)), "metadata": metadata}


def ray_cluster(head, worker, **parameters):
    group = {"rayStartParams": parameters, "template": holding(worker)}
    return custom(
        "ray.io/v1", "RayCluster", headGroupSpec={"template": holding(head)}, workerGroupSpecs=[group]
    )


_HOST_FILE = [{"name": "OMPI_MCA_orte_default_hostfile", "value": "/etc/mpi/hostfile"}]
_ENGINE = container({}, image=VLLM)
_ONLY_REQUESTED = {"requests": {GPU: 1}}

PODS = [
    running("ray job submit --address http://ray:8265 -- python fit.py --device cuda:0"),
    running("mpirun -np 8 --hostfile /hosts python fit.py --device cuda"),
    running("mpiexec --host=a,b python fit.py --use-gpu"),
    running("mpirun -np 8 python fit.py --device cuda", env=_HOST_FILE),
    running("deepspeed -H /hosts fit.py --device cuda"),
    running("ray start --head --num-gpus=0 && vllm serve m -tp 2 --distributed-executor-backend ray"),
    running("vllm serve m -dp 2 --data-parallel-rank 1", {GPU: 1}),
    running("vllm serve m -dp 2 --data-parallel-size-local 1", {GPU: 1}),
    running("text-generation-launcher --model-id m --disable-custom-kernels"),
    pod_asking(containers=[container({}, image=TGI, env=[{"name": "CUDA_GRAPHS", "value": "0"}])]),
]
SHARED_BY_OTHERS = [
    running("vllm serve m", {"tencent.com/vcuda-core": 30, "tencent.com/vcuda-memory": 8}),
    tensor_fusion(_ENGINE),
]
MPI_JOB = custom(
    "kubeflow.org/v1",
    "MPIJob",
    mpiReplicaSpecs={"Launcher": {"template": running("mpirun python fit.py --device cuda")}},
)
CUSTOM = [
    ray_cluster(_ENGINE, container({GPU: 2}, image=VLLM)),
    MPI_JOB,
    custom("trainer.kubeflow.org/v1alpha1", "TrainJob", trainer={"resourcesPerNode": _ONLY_REQUESTED}),
    custom(
        "trainer.kubeflow.org/v1alpha1",
        "TrainJob",
        trainer={"args": ["--device", "cuda"], "resourcesPerNode": {"limits": {"cpu": 4}}},
    ),
    custom(
        "serving.kserve.io/v1beta1", "InferenceService", predictor={"model": {"resources": _ONLY_REQUESTED}}
    ),
    custom("serving.kserve.io/v1beta1", "InferenceService", predictor={"model": {"image": VLLM}}),
]
RUNTIMES = [
    {**training_runtime(holding(_ENGINE)), "kind": "ClusterTrainingRuntime"},
    *(
        custom(group, kind, **spec)
        for kind in ("ServingRuntime", "ClusterServingRuntime")
        for group, spec in (
            ("serving.kserve.io/v1alpha1", {"containers": [_ENGINE]}),
            ("ome.io/v1beta1", {"engineConfig": {"containers": [_ENGINE]}}),
        )
    ),
]
