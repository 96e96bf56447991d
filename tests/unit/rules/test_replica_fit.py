"""A workload is told how many of its replicas will run."""

import pytest

from tests.support.fleets import GPU, deployment, discovered, gpu_node, hami_node, node, pod_asking, said

TWO_GPUS = [gpu_node("a", 1), gpu_node("b", 1)]


def job(**spec):
    template = {"spec": pod_asking(restartPolicy="Never")["spec"]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "job"},
        "spec": {"template": template, **spec},
    }


def test_the_whole_message():
    assert said("replica-fit", deployment(3), TWO_GPUS) == (
        "only 2 of 3 replicas will run: even when empty, the nodes that suit it run out of nvidia.com/gpu; "
        "set replicas: 2, or add GPU nodes. "
        "With no GPU to spare for an update, also set strategy: "
        "{type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}."
    )


@pytest.mark.parametrize(
    ("limits", "nodes", "held", "exhausted"),
    [
        ({GPU: 2}, [gpu_node("a", 3), gpu_node("b", 3), gpu_node("c", 1)], 2, GPU),
        ({GPU: 1}, [gpu_node("a", 2), gpu_node("b", 8, taints=["sku=gpu:NoSchedule"])], 2, GPU),
        ({GPU: 1, "cpu": 6}, [gpu_node("a", 8), gpu_node("b", 1)], 3, f"cpu and {GPU}"),
        ({GPU: 1}, [node("sliced", {GPU: 8}, discovered(count=2, replicas=4))], 8, GPU),
        ({GPU: 1}, [hami_node(cards=2)], 2, "HAMi's"),
        ({f"{GPU}mem": 5000}, [hami_node(cards=2)], 6, "HAMi's"),
        ({f"{GPU}mem-percentage": 25}, [hami_node()], 4, "HAMi's"),
        ({f"{GPU}mem": 100, f"{GPU}cores": 40}, [hami_node("a"), hami_node("b")], 4, "HAMi's"),
        ({GPU: 2, f"{GPU}mem": 8000}, [hami_node(cards=3)], 3, "HAMi's"),
        ({f"{GPU}mem": 100}, [hami_node()], 10, GPU),
    ],
)
def test_it_counts_whatever_runs_out_first(limits, nodes, held, exhausted):
    message = said("replica-fit", deployment(held + 1, pod_asking(limits)), nodes)

    assert message.startswith(f"only {held} of {held + 1} replicas")
    assert f"run out of {exhausted}" in message
    assert said("replica-fit", deployment(held, pod_asking(limits)), nodes) == ""


def test_a_job_is_told_how_many_run_at_a_time():
    cron = {**job(), "kind": "CronJob", "spec": {"jobTemplate": {"spec": job(parallelism=5)["spec"]}}}

    for workload in (job(parallelism=5), job(parallelism=9, completions=5), cron):
        assert said("replica-fit", workload, TWO_GPUS).startswith("only 2 of 5 Pods will run at a time")


@pytest.mark.parametrize(
    "workload",
    [
        job(parallelism=5, suspend=True),
        job(parallelism=5, completions=2),
        deployment(5, labels={"kueue.x-k8s.io/queue-name": "team"}),
        deployment(5, pod_asking(schedulingGates=[{"name": "queue"}])),
        deployment(5, pod_asking(schedulerName="volcano")),
        deployment(5, pod_asking({GPU: 9})),
    ],
)
def test_it_skips_what_is_suspended_or_queued_or_fits_nowhere(workload):
    assert said("replica-fit", workload, TWO_GPUS) == ""


def test_a_declared_pool_has_no_limit():
    pools = ({"metadata": {"name": "more"}, "status": {"allocatable": {GPU: "1"}}},)

    assert said("replica-fit", deployment(50), TWO_GPUS, pools=pools) == ""
