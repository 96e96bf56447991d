"""No review does more work than its limits allow. The benchmark shows it in seconds."""

import cProfile
import os
import pstats
from dataclasses import replace

import pytest

from tests.support.builders import Answer, cluster, node
from tests.support.costly_pods import (
    MANY_MOUNTS,
    MANY_PREFIXES,
    MANY_SUB_PATHS,
    Shape,
    is_too_large,
    search,
)
from tests.support.custom_kinds import job_set, replicated_job
from webhook.admission.engine.limits import MOST_FITTED_TEMPLATES
from webhook.model.text import work

SEEDS = int(os.environ.get("GPU_WARDEN_SEEDS", "2"))
# Function calls stand for work, as they are the same on every machine. Five take about a microsecond.
MOST_CALLS = 2_000_000


def calls(review):
    profile = cProfile.Profile()
    verdict = profile.runcall(review)
    return pstats.Stats(profile).total_calls, verdict


@pytest.mark.timeout(60 * SEEDS)
def test_a_search_over_sizes_finds_nothing_past_the_limits():
    cost, shape = max(search(range(SEEDS), calls), key=lambda found: found[0])

    assert MOST_CALLS / 20 < cost < MOST_CALLS, shape


def test_mounting_a_large_config_map_again_costs_little():
    cost, verdict = calls(MANY_MOUNTS.review())

    assert verdict.allowed
    assert sum("was not checked" in each.message for each in verdict.findings) == MANY_MOUNTS.containers
    assert cost < MOST_CALLS / 10


def test_sub_path_mounts_cost_in_proportion():
    few, _ = calls(replace(MANY_SUB_PATHS, mounts=70, keys=70).review())
    many, verdict = calls(MANY_SUB_PATHS.review())

    assert verdict.patch
    assert many < 12 * few


@pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])
def test_past_the_limits_the_answer_names_the_limit(mode):
    verdict = replace(MANY_PREFIXES, mode=mode).review()()

    assert verdict.allowed == (mode == "warn")
    assert [each.message.removeprefix("[too-large] ") for each in verdict.findings] == [
        "enforce would deny this: "
        * (mode == "warn")
        + "the ConfigMap keys that its GPU containers get take it past the size limit of one review "
        "(150,000 steps); split it into smaller Pods"
    ]


@pytest.mark.parametrize(
    "shape",
    [
        Shape(mounts=0, prefixes=1, keys=10_000, extension="py", line="x"),
        Shape(
            containers=8, sidecars=20, mounts=50, volumes=50, config_maps=50, variables=200, is_update=True
        ),
        Shape(containers=8, sidecars=20, mounts=50, volumes=50, config_maps=50, variables=200),
        Shape(containers=64, variables=50, arguments=20),
    ],
)
def test_the_largest_pods_that_people_write_are_within_it(shape):
    assert not is_too_large(shape.review()())


def test_past_the_limit_of_the_fit_search_a_warning_says_so():
    jobs = [replicated_job(f"j{number}", 1) for number in range(MOST_FITTED_TEMPLATES + 8)]
    facts = cluster(node(offers={"nvidia.com/gpu": "64"}))

    assert Answer(job_set(*jobs[:-8]), facts=facts).verdict.told == []
    assert Answer(job_set(*jobs), facts=facts).verdict.told == [
        "[gpu-fit] only its first 32 GPU templates were checked against the nodes; "
        "split it into smaller objects"
    ]


@pytest.mark.parametrize("steps", [0, 150, 400, 700, 1000])
def test_a_review_that_is_cut_short_gives_no_answer_at_all(steps):
    shape = Shape(
        containers=2, script_lines=3, line="torchrun --nproc_per_node=4 x --gpu-id 1;", kind="Deployment"
    )

    with pytest.raises(work.Interrupted), work.Slice(steps):
        shape.review()()
