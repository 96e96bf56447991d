import pytest

from tests.support.custom_kinds import custom, pytorch_job, template
from tests.support.fleets import GPU, container, deployment, gpu_node, judged, pod_asking, quota, said
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.snapshot import Fleet

LARGE = gpu_node(count=8)
ALLOWS = "ResourceQuota gpus allows 2"
RAISE = "ask your administrator to raise requests.nvidia.com/gpu to 4 in ResourceQuota gpus"
URGENT = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["urgent"]}]}


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (
            deployment(4),
            f"only 2 of 4 replicas will exist: each asks for {GPU}: 1, and {ALLOWS}; "
            f"set replicas: 2, or {RAISE}. "
            "With no GPU to spare for an update, also set strategy: "
            "{type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}.",
        ),
        (
            pod_asking({GPU: 4}),
            f"no Pod will be created: it asks for {GPU}: 4, and {ALLOWS}; {RAISE}",
        ),
        (
            pytorch_job(3),
            f"some Pods will never exist: they need {GPU}: 4 at once, and {ALLOWS}; {RAISE}",
        ),
    ],
)
def test_the_whole_message(manifest, expected):
    assert said("gpu-quota", manifest, [LARGE, quota(2)]) == expected


@pytest.mark.parametrize(
    ("manifest", "limit", "warned"),
    [
        (deployment(2), quota(2), False),
        (deployment(0), quota(0), False),
        (deployment(3), quota({f"limits.{GPU}": "1"}), False),
        (deployment(3), quota("two"), False),
        (deployment(3), {**quota(1), "spec": {"hard": ["x"], "scopes": 3}}, False),
        (deployment(3), {**quota(1), "metadata": {"name": "gpus", "namespace": "other"}}, False),
        (pod_asking(initContainers=[container({GPU: 1}, "init")]), quota(1), False),
        (pod_asking(initContainers=[container({GPU: 1}, "side", restartPolicy="Always")]), quota(1), True),
        (pod_asking(metadata={"resourceVersion": "7"}), quota(0), False),
        (pod_asking(), quota(0, scopes=["Terminating"]), False),
        (pod_asking(), quota(0, scopes=["NotTerminating"]), True),
        (pod_asking(), quota(0, scopeSelector=URGENT), False),
        (pod_asking(priorityClassName="urgent"), quota(0, scopeSelector=URGENT), True),
        (custom("batch/v1", "Job", parallelism=4, completions=2, template=template()), quota(2), False),
        (custom("batch/v1", "Job", parallelism=4, template=template()), quota(2), True),
        (custom("apps/v1", "DaemonSet", template=template()), quota(0), True),
        (custom("apps/v1", "DaemonSet", template=template()), quota(1), False),
    ],
)
def test_it_counts_as_the_api_server_does(manifest, limit, warned):
    assert bool(said("gpu-quota", manifest, [LARGE, limit])) == warned


def test_the_tightest_quota_sets_the_count_and_all_that_are_exceeded_are_named():
    message = said(
        "gpu-quota", deployment(4), [LARGE, quota(3, "wide"), quota(1, "tight"), quota(9, "ample")]
    )

    assert "set replicas: 1" in message
    assert [name in message for name in ("wide", "tight", "ample")] == [True, True, False]


@pytest.mark.parametrize("key", [f"limits.{GPU}", GPU, "requests.nvidia.com/GPU", "requests.gpu"])
def test_a_key_that_limits_nothing_is_told_on_the_quota(key):
    (finding,) = judged(quota({key: "1"}), None)[0].findings

    assert finding.message == f"[gpu-quota] the key {key} limits nothing; write requests.{GPU}"
    assert finding.path == ("spec", "hard", key)


@pytest.mark.parametrize(
    "hard",
    [
        {f"requests.{GPU}": "1", f"limits.{GPU}": "1"},
        {f"limits.{GPU}mem": "8000"},
        {"limits.cpu": "1", "pods": "3", "count/jobs.batch": "1", "requests.example.com/fpga": "1", 7: 7},
    ],
)
def test_a_sound_quota_hears_nothing(hard):
    assert judged(quota(hard), None)[0].findings == []


def test_a_quota_counts_where_no_node_is_known():
    facts = Facts(Fleet.from_objects([{**quota(1), "metadata": {"name": "gpus"}}], namespace="team"))

    (warning,) = judged(deployment(2), facts)[0].told

    assert warning.startswith("[gpu-quota] only 1 of 2")
