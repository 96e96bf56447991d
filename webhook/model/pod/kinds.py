"""All that is known of each kind of workload. The engine, the tools and the chart follow this table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from webhook.model.pod import pod_counts, surge
from webhook.model.pod.model import FieldPath, Json
from webhook.model.pod.unvalidated import dig

_SPEC = ("spec",)
_TEMPLATE = ("spec", "template")
_RUN_POLICY = ("spec", "runPolicy")
_JOB_TEMPLATE = ("spec", "jobTemplate", "spec")


class Layout(Enum):
    """How a custom kind holds its Pod specs. They are searched for, so any version will do."""

    PLAIN = auto()
    PREDICTOR = auto()
    """A predictor's model is a container too."""
    TRAINER = auto()
    """There is only a part of one container."""


@dataclass(frozen=True)
class WorkloadKind:
    group: str
    kind: str = ""
    template: FieldPath = ()
    """Where a built-in kind has its Pod template."""
    layout: Layout = Layout.PLAIN
    job_template: FieldPath = ()
    """It runs on a schedule, and here is the spec of each run. Pods are counted in that spec."""
    count: str = ""
    """The one field of its spec that says how many Pods run at once."""
    pods: Callable[[Json, FieldPath], int] | None = None
    """Where no one field says it: how many Pods of the template at that path must run at once."""
    stages: Callable[[Json], list[frozenset[str]]] | None = None
    """For each of its jobs, those that are over when it starts."""
    per_node: bool = False
    """Runs a Pod on each node that suits it."""
    update: Callable[[Json, int], surge.Surge | None] | None = None
    """What an update of so many replicas needs before it lets an old Pod go."""
    switches: tuple[FieldPath, ...] = (_SPEC,)
    """Where `suspend` and `managedBy` stand."""
    scalable: bool = False
    """Has the `scale` subresource, whose requests carry no template."""
    makes_workloads: bool = False
    """Copies its template into other workloads, which then need no check of their own."""
    is_revision: bool = False
    """Its owner keeps old ones, and speaks for them."""
    is_blueprint: bool = False
    """Makes no Pod until another object refers to it."""
    placed_later: bool = False
    """Another object may add selectors and tolerations to its Pods."""
    granted_later: bool = False
    """Its containers are merged with another object's, which may add GPUs, limits and arguments."""
    may_add_shm: bool = False
    """Its operator mounts /dev/shm, or merges the template with another that may."""
    names_scheduler: bool = False
    """Its operator sets schedulerName on the Pods."""
    starts_ray: bool = False
    """Its operator replaces the command of the head's and the workers' first container."""
    process_counts: tuple[FieldPath, ...] = ()
    """Its operator passes the first of these that is set on as PET_NPROC_PER_NODE."""

    @property
    def resource(self) -> str:
        return f"{self.kind.lower()}s"

    @property
    def api(self) -> str:
        """Of a built-in kind."""
        return f"/apis/{self.group}/v1" if self.group else "/api/v1"


# What the kinds of one project share. It also holds for those that are not listed below.
_ARGO = WorkloadKind("argoproj.io")
_DISAGGREGATED = WorkloadKind("disaggregatedset.x-k8s.io")
_JOB_SET = WorkloadKind("jobset.x-k8s.io", pods=pod_counts.job_set, stages=pod_counts.finished_before)
_KSERVE = WorkloadKind(
    "serving.kserve.io", layout=Layout.PREDICTOR, pods=pod_counts.kserve, granted_later=True, may_add_shm=True
)
_KUBEFLOW = WorkloadKind("kubeflow.org", pods=pod_counts.kubeflow, switches=(_SPEC, _RUN_POLICY))
_LEADER_WORKER = WorkloadKind("leaderworkerset.x-k8s.io", pods=pod_counts.leader_worker_set)
_OME = WorkloadKind("ome.io", granted_later=True, may_add_shm=True)
_RAY = WorkloadKind("ray.io", pods=pod_counts.ray, may_add_shm=True, names_scheduler=True, starts_ray=True)
_TRAINER = WorkloadKind("trainer.kubeflow.org", placed_later=True, granted_later=True, may_add_shm=True)
_VOLCANO = WorkloadKind("batch.volcano.sh", pods=pod_counts.volcano)
PROJECTS = {
    each.group: each
    for each in (
        _ARGO,
        _DISAGGREGATED,
        _JOB_SET,
        _KSERVE,
        _KUBEFLOW,
        _LEADER_WORKER,
        _OME,
        _RAY,
        _TRAINER,
        _VOLCANO,
    )
}

_REPLICATED = WorkloadKind("apps", template=_TEMPLATE, count="replicas", scalable=True)
BUILT_IN_WORKLOADS = (
    WorkloadKind("apps", "DaemonSet", _TEMPLATE, per_node=True, update=surge.daemon_set),
    replace(_REPLICATED, kind="Deployment", update=surge.deployment, makes_workloads=True),
    replace(_REPLICATED, kind="ReplicaSet", is_revision=True),
    replace(_REPLICATED, kind="StatefulSet"),
    WorkloadKind(
        "batch",
        "CronJob",
        (*_JOB_TEMPLATE, "template"),
        job_template=_JOB_TEMPLATE,
        count="parallelism",
        makes_workloads=True,
    ),
    WorkloadKind("batch", "Job", _TEMPLATE, count="parallelism"),
    replace(_REPLICATED, group="", kind="ReplicationController"),
)
CUSTOM_WORKLOADS = (
    replace(_ARGO, kind="Rollout", count="replicas", update=surge.argo_rollout),
    replace(_VOLCANO, kind="CronJob", job_template=_JOB_TEMPLATE, makes_workloads=True),
    replace(_VOLCANO, kind="Job"),
    replace(_DISAGGREGATED, kind="DisaggregatedSet", pods=pod_counts.disaggregated_set, makes_workloads=True),
    replace(_JOB_SET, kind="JobSet"),
    *(replace(_KUBEFLOW, kind=kind) for kind in ("JAXJob", "MPIJob", "Notebook", "PaddleJob")),
    replace(
        _KUBEFLOW,
        kind="PyTorchJob",
        process_counts=(("spec", "elasticPolicy", "nProcPerNode"), ("spec", "nprocPerNode")),
    ),
    replace(_KUBEFLOW, kind="TFJob"),
    replace(_KUBEFLOW, kind="XGBoostJob"),
    replace(_LEADER_WORKER, kind="LeaderWorkerSet"),
    replace(_RAY, kind="RayCluster"),
    replace(_RAY, kind="RayCronJob", job_template=("spec", "jobTemplate"), makes_workloads=True),
    replace(_RAY, kind="RayJob"),
    replace(_RAY, kind="RayService"),
    replace(_KSERVE, kind="InferenceService"),
    replace(_KSERVE, kind="LLMInferenceService"),
    replace(_TRAINER, kind="TrainingRuntime", is_blueprint=True),
    replace(
        _TRAINER,
        kind="TrainJob",
        layout=Layout.TRAINER,
        pods=pod_counts.train_job,
        process_counts=(("spec", "trainer", "numProcPerNode"),),
    ),
)
WORKLOADS = {(each.group, each.kind): each for each in BUILT_IN_WORKLOADS + CUSTOM_WORKLOADS}
SCALABLE = {each.resource: each for each in BUILT_IN_WORKLOADS if each.scalable}
_POD = WorkloadKind("", "Pod")
_UNKNOWN = WorkloadKind("", switches=(_SPEC, _RUN_POLICY, _JOB_TEMPLATE))


def named(group: str, kind: str) -> WorkloadKind:
    """A kind with no entry is guessed from its group and its name."""
    if (group, kind) == ("", "Pod"):
        return _POD
    return WORKLOADS.get((group, kind)) or replace(
        PROJECTS.get(group, _UNKNOWN),
        group=group,
        kind=kind,
        per_node=kind == "DaemonSet",
        is_blueprint=kind.endswith(("Runtime", "Config", "Template")),
    )


def group_of(holder: Json) -> str:
    return str(holder.get("apiVersion") or "").rpartition("/")[0]


def kind_of(holder: Json | None) -> WorkloadKind:
    """Of an object or an owner reference. None is the workload of a bare Pod."""
    return named(group_of(holder), str(holder.get("kind"))) if holder else _POD


# These go by a template's path, and so also hold where another kind wraps the workload.


def is_launcher(workload: Json | None, at: FieldPath) -> bool:
    """Whether the Pods of this template only start the work of the job's other Pods."""
    is_mpis = "mpiReplicaSpecs" in at and "Launcher" in at
    return "submitterPodTemplate" in at or (
        is_mpis and dig(workload, ("spec", "runLauncherAsWorker")) is not True
    )


def is_patched_by_roles(at: FieldPath) -> bool:
    """As a RoleBasedGroup's shared templates are."""
    return "roleTemplates" in at
