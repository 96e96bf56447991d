"""Following a fit warning to the letter ends it. The scheduler's own opinion is in tests/cluster."""

from random import Random

from tests.support.fleets import GPU, container, hami_node, pod_asking, said
from tests.support.suggestions import ZONED_CLASS, follow, random_fleet, random_pod


def follows_to_a_fit(manifest, nodes):
    warning = said("gpu-fit", manifest, [*nodes, ZONED_CLASS])
    if not warning or "which no node offers" in warning:
        return False
    changed, changed_nodes = follow(warning, manifest, nodes)
    assert said("gpu-fit", changed, [*changed_nodes, ZONED_CLASS]) == "", warning
    assert "nvidia.com/" in str(changed["spec"]["containers"] + changed["spec"].get("initContainers", []))
    return True


def test_a_suggested_change_always_fits_and_leaves_a_gpu():
    followed = [
        follows_to_a_fit(random_pod(Random(seed)), random_fleet(Random(-seed))) for seed in range(1000)
    ]

    assert sum(followed) > 400


def random_share(random, name, **fields):
    choices = {
        "": [1, 1, 2, 5],
        "mem": [2000, 9000, 30000],
        "mem-percentage": [40, 100],
        "cores": [0, 30, 70, 100],
    }
    limits = {GPU + key: random.choice(values) for key, values in choices.items() if random.random() < 0.5}
    return container(limits if any(limits.values()) else {GPU: 1}, name, **fields)


def test_a_suggested_change_always_fits_hami_cards():
    followed = 0
    for seed in range(500):
        random = Random(seed)
        nodes = [
            hami_node(f"n{index}", random.randint(1, 3), random.choice([8000, 16000]), random.choice([2, 10]))
            for index in range(random.randint(1, 2))
        ]
        containers = [random_share(random, f"c{index}") for index in range(random.randint(1, 3))]
        starting = [random_share(random, "init"), random_share(random, "side", restartPolicy="Always")]
        manifest = pod_asking(
            containers=containers, initContainers=random.sample(starting, random.choice([0, 0, 1, 2]))
        )
        followed += follows_to_a_fit(manifest, nodes)

    assert followed > 200
