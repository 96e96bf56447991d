"""Whoever does what a finding says hears no more of that rule, and nothing new."""

from collections import Counter
from random import Random

import yaml

from tests.support.author import CANNOT_BE_FOLLOWED, each_way_out
from tests.support.builders import Answer, cluster
from tests.support.fleets import (
    GPU,
    container,
    deployment,
    discovered,
    gpu_node,
    hami_node,
    mig_node,
    node,
    pod_asking,
    quota,
)
from tests.support.rule_examples import CLUSTER, EXAMPLES, manifest_of
from webhook.admission.engine.catalog import BY_ID
from webhook.model.policy.settings import Policy

SHM = {"name": "shm", "emptyDir": {"medium": "Memory"}}


def findings(manifest, mode, facts):
    verdict = Answer(manifest, mode, policy=Policy(), facts=facts).verdict
    assert not verdict.crashes
    return verdict.findings


def follow_all(manifest, facts, mode="enforce", only=None):
    """Follows each finding on its own, in each of its ways. Returns the rule of each."""
    before, followed = findings(manifest, mode, facts), []
    heard = {each.rule for each in before}
    for finding in before:
        if finding.rule in CANNOT_BE_FOLLOWED or (finding.rule != only if only else finding.routine):
            continue
        for changed in each_way_out(manifest, finding):
            after = findings(changed, mode, facts)
            same = [each for each in after if (each.rule, each.cause) == (finding.rule, finding.cause)]
            left = [each for each in after if not each.routine and each.rule not in heard - {finding.rule}]
            assert not [each.message for each in (*same, *left)], (finding.message, changed)
            followed.append(finding.rule)
    return followed


def test_every_rule_is_followed_on_its_example_or_has_a_reason_not_to_be():
    objects = list(yaml.safe_load_all(CLUSTER))
    objects[-1]["metadata"]["namespace"] = "team"
    followed = set()

    for rule, example, mode in EXAMPLES:
        facts = cluster(*objects, *([hami_node()] if "gpumem" in example or "gpucores" in example else []))
        followed.update(follow_all(manifest_of(example), facts, mode, only=rule))

    assert set(BY_ID) - followed <= set(CANNOT_BE_FOLLOWED)


def test_a_pod_with_only_a_runtime_class_has_two_ways_out():
    manifest = pod_asking(containers=[container({})], runtimeClassName="nvidia")

    assert follow_all(manifest, cluster(*yaml.safe_load_all(CLUSTER))) == ["gpu-wanted", "gpu-wanted"]


def random_nodes(random):
    sliced = node("sliced", {GPU: 8}, discovered(count=2, replicas=4))
    whole = [gpu_node(f"n{index}", random.choice([1, 2, 4, 8])) for index in range(random.randint(1, 2))]
    return random.choice([whole, whole, whole, [sliced], [mig_node()], [*whole, mig_node()]])


def random_app(random):
    """It takes a number of GPUs that has nothing to do with what it asks for."""
    taken, asked = random.choice([1, 2, 4, 8, 16]), random.choice([0, 0, 1, 2, 4, 16])
    command = random.choice(
        [
            ["vllm", "serve", "m"],
            ["vllm", "serve", "m", f"--tensor-parallel-size={taken}"],
            ["python", "-m", "sglang.launch_server", f"--tp={taken}"],
            ["text-generation-launcher", f"--num-shard={taken}"],
            ["torchrun", f"--nproc-per-node={taken}", "train.py"],
            ["ray", "start", f"--num-gpus={taken}"],
        ]
    )
    app = container({GPU: asked} if asked else {}, command=command)
    if random.random() < 0.5:
        return pod_asking(containers=[app])
    app["volumeMounts"] = [{"name": "shm", "mountPath": "/dev/shm"}]
    return pod_asking(containers=[app], volumes=[SHM])


def test_advice_on_an_apps_gpus_never_leads_to_another_warning():
    followed = Counter()
    for seed in range(600):
        random = Random(seed)
        followed.update(follow_all(random_app(random), cluster(*random_nodes(random))))

    assert min(followed[each] for each in ("gpu-wanted", "gpu-count", "gpu-fit", "shared-memory")) > 30


def test_advice_on_a_misspelt_mig_name_leads_to_a_slice_that_the_pod_can_get():
    a100 = node("a100", {"nvidia.com/mig-1g.10gb": 7}, discovered("NVIDIA-A100-SXM4-80GB", strategy="mixed"))
    followed = []
    for seed in range(150):
        random = Random(seed)
        nodes = random.choice([[mig_node()], [a100], [mig_node(), a100], [gpu_node()]])
        typo = f"nvidia.com/mig-{random.choice('1237')}g.{random.choice([5, 6, 10, 11, 12, 40])}g"
        chosen = {"kubernetes.io/hostname": random.choice(nodes)["metadata"]["name"]}
        manifest = pod_asking({typo: 1}, nodeSelector=random.choice([{}, chosen]))
        followed += follow_all(manifest, cluster(*nodes))

    assert followed.count("mig-profile") == 150


def test_advice_on_replicas_leaves_a_workload_that_can_be_updated():
    followed = Counter()
    for seed in range(150):
        random = Random(seed)
        limits = [quota(random.randint(2, 8))] if random.random() < 0.5 else []
        facts = cluster(gpu_node(count=random.choice([2, 4, 8])), *limits)
        manifest = deployment(random.randint(1, 9), pod_asking({GPU: random.randint(1, 2)}))
        followed.update(follow_all(manifest, facts))

    assert min(followed[each] for each in ("replica-fit", "gpu-quota", "rollout-fit")) > 5
