"""The smallest object of each well-known custom kind, and a CRD that accepts it."""

from tests.support.fleets import GPU, container


def template(gpus=1, **spec):
    return {"spec": {"containers": [container({GPU: gpus} if gpus else {"cpu": 1})], **spec}}


def custom(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "job"}, "spec": spec}


def crd(manifest):
    group, version = manifest["apiVersion"].split("/")
    plural = f"{manifest['kind'].lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Cluster" if manifest["kind"] == "NodePool" else "Namespaced",
            "names": {"plural": plural, "kind": manifest["kind"]},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def pytorch_job(workers, gpus=1, master_gpus=None, **spec):
    master = {"template": template(gpus if master_gpus is None else master_gpus)}
    roles = {"Master": master, "Worker": {"replicas": workers, "template": template(gpus)}}
    return custom("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs=roles, **spec)


def ray_cluster(autoscaling=False, **group):
    return {
        "enableInTreeAutoscaling": autoscaling,
        "headGroupSpec": {"template": template(0)},
        "workerGroupSpecs": [{"groupName": "gpu", "template": template(), **group}],
    }


def replicated_job(name, pods, **fields):
    return {"name": name, "template": {"spec": {"parallelism": pods, "template": template()}}, **fields}


def job_set(*jobs):
    return custom("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=list(jobs))


def leader_worker_set(size, replicas=1, **group):
    group = {"size": size, "workerTemplate": template(), **group}
    return custom(
        "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", replicas=replicas, leaderWorkerTemplate=group
    )


def volcano_job(*tasks, **spec):
    tasks = [{"template": template(), **task} for task in tasks]
    return custom("batch.volcano.sh/v1alpha1", "Job", schedulerName="volcano", tasks=tasks, **spec)


def volcano_cron_job(*tasks, **spec):
    job = {"spec": volcano_job(*tasks, **spec)["spec"]}
    return custom("batch.volcano.sh/v1alpha1", "CronJob", schedule="0 3 * * *", jobTemplate=job)


def ray_cron_job(workers, **job):
    job = {"rayClusterSpec": ray_cluster(replicas=workers), **job}
    return custom("ray.io/v1", "RayCronJob", schedule="0 3 * * *", jobTemplate=job)


def disaggregated_set(prefill, decode, scaling="Static", **spec):
    """The size of each role's group. `scaling` is that of the second."""
    roles = [
        {"name": "prefill", "spec": leader_worker_set(prefill)["spec"]},
        {"name": "decode", "spec": leader_worker_set(decode)["spec"], "scaling": {"mode": scaling}},
    ]
    return custom("disaggregatedset.x-k8s.io/v1", "DisaggregatedSet", roles=roles, **spec)


def training_runtime(pod_template, nodes=1):
    jobs = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": pod_template}}}]}
    return custom(
        "trainer.kubeflow.org/v1alpha1",
        "TrainingRuntime",
        mlPolicy={"numNodes": nodes},
        template={"spec": jobs},
    )


def train_job(nodes, gpus=1):
    trainer = {"numNodes": nodes, "resourcesPerNode": {"limits": {GPU: gpus}}}
    return custom("trainer.kubeflow.org/v1alpha1", "TrainJob", runtimeRef={"name": "torch"}, trainer=trainer)


def inference_service(**predictor):
    model = {"modelFormat": {"name": "huggingface"}, "resources": {"limits": {GPU: 1}}}
    return custom("serving.kserve.io/v1beta1", "InferenceService", predictor={"model": model, **predictor})


def argo_rollout(replicas, **strategy):
    strategy = strategy or {"canary": {"maxUnavailable": 1}}
    return custom(
        "argoproj.io/v1alpha1", "Rollout", replicas=replicas, template=template(), strategy=strategy
    )


def needing(gpus):
    """One object of each kind whose Pods need that many GPUs at once."""
    return [
        pytorch_job(gpus - 1),
        custom("ray.io/v1", "RayCluster", **ray_cluster(replicas=gpus)),
        custom("ray.io/v1", "RayJob", rayClusterSpec=ray_cluster(True, replicas=99, minReplicas=gpus)),
        custom("ray.io/v1", "RayService", rayClusterConfig=ray_cluster(minReplicas=1, numOfHosts=gpus)),
        job_set(replicated_job("a", 1, replicas=gpus - 1), replicated_job("b", 1)),
        leader_worker_set(gpus, leaderTemplate=template()),
        volcano_job({"replicas": 1}, {"replicas": gpus - 1}),
        volcano_cron_job({"replicas": 9}, minAvailable=gpus),
        ray_cron_job(gpus),
        disaggregated_set(1, gpus - 1),
        train_job(gpus),
        inference_service(minReplicas=gpus),
        argo_rollout(gpus),
    ]
