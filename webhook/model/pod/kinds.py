"""The kinds of workload. The engine, the reads, the chart's rules and its RBAC all follow this table."""

from dataclasses import dataclass

from webhook.model.pod.model import FieldPath


@dataclass(frozen=True)
class WorkloadKind:
    group: str
    kind: str
    resource: str
    template: FieldPath = ("spec", "template")
    count: FieldPath = ()
    """The field that says how many Pods run at once."""
    scalable: bool = False
    """Has the `scale` subresource, whose requests carry no template."""
    makes_workloads: bool = False
    """Copies its template into other workloads, which then need no check of their own."""

    @property
    def api(self) -> str:
        return f"/apis/{self.group}/v1" if self.group else "/api/v1"


_REPLICAS = ("spec", "replicas")
WORKLOADS = (
    WorkloadKind("apps", "DaemonSet", "daemonsets"),
    WorkloadKind("apps", "Deployment", "deployments", count=_REPLICAS, scalable=True, makes_workloads=True),
    WorkloadKind("apps", "ReplicaSet", "replicasets", count=_REPLICAS, scalable=True),
    WorkloadKind("apps", "StatefulSet", "statefulsets", count=_REPLICAS, scalable=True),
    WorkloadKind(
        "batch",
        "CronJob",
        "cronjobs",
        template=("spec", "jobTemplate", "spec", "template"),
        count=("spec", "jobTemplate", "spec", "parallelism"),
        makes_workloads=True,
    ),
    WorkloadKind("batch", "Job", "jobs", count=("spec", "parallelism")),
    WorkloadKind("", "ReplicationController", "replicationcontrollers", count=_REPLICAS, scalable=True),
)
BY_GROUP_AND_KIND = {(each.group, each.kind): each for each in WORKLOADS}
SCALABLE = {each.resource: each for each in WORKLOADS if each.scalable}

# By API group. Their Pod specs are searched for, so any version will do.
CUSTOM_WORKLOADS = {
    "argoproj.io": ("rollouts",),
    "batch.volcano.sh": ("jobs",),
    "jobset.x-k8s.io": ("jobsets",),
    "kubeflow.org": ("jaxjobs", "mpijobs", "notebooks", "paddlejobs", "pytorchjobs", "tfjobs", "xgboostjobs"),
    "leaderworkerset.x-k8s.io": ("leaderworkersets",),
    "ray.io": ("rayclusters", "rayjobs", "rayservices"),
    "serving.kserve.io": ("inferenceservices", "llminferenceservices"),
    "trainer.kubeflow.org": ("trainjobs",),
}
