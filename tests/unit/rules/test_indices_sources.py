"""Where the index rule looks, and what it does when it cannot look."""

import pytest

from tests.support.builders import Answer, env_of, gpu_pod, workload
from tests.support.indices.running import Admission, app, pod
from webhook.admission.rules import config_maps
from webhook.admission.rules.rule import Facts
from webhook.model.pod.patch import applied

SETTINGS = ("ConfigMap", "team", "settings")
CHANGES = "gpu-warden.io/changes"


def reading_settings(**reference):
    return gpu_pod(env={"GPU_ID": "3"}, envFrom=[{"configMapRef": {"name": "settings", **reference}}])


def knowing(objects):
    return Facts(objects=objects, is_live=True)


@pytest.mark.parametrize("others", [{}, {"STAGE": "dev"}])
def test_a_variable_is_judged_alike_whatever_else_is_set(others):
    answer = Answer(gpu_pod(env={"NVIDIA_GPU_ID": "3", **others}))

    assert env_of(answer.object) == {"NVIDIA_GPU_ID": "0", **others}


@pytest.mark.parametrize("optional", [False, True])
def test_a_pod_whose_config_map_was_not_read_in_time_must_be_sent_again(optional):
    answer = Answer(reading_settings(optional=optional), facts=knowing({}))

    assert (answer.allowed, answer.verdict.code) == (False, 429)
    assert answer.verdict.denial == (
        '[gpu-indices] container "app": ConfigMap "settings" could not be read in time, '
        "so its GPU indices were not checked; try again"
    )


def test_a_late_config_map_only_warns_in_warn_mode_and_on_a_workload():
    for sent, mode in ((reading_settings(), "warn"), (workload(reading_settings()), "enforce")):
        answer = Answer(sent, mode, facts=knowing({}))

        assert answer.allowed
        assert "could not be read in time" in answer.verdict.warnings[0]


@pytest.mark.parametrize(
    ("found", "state"),
    [(None, "does not exist yet"), (config_maps.WITHHELD, "may not be read by gpu-warden")],
)
def test_an_absent_or_withheld_config_map_is_noted_on_the_admitted_pod(found, state):
    answer = Answer(reading_settings(), facts=knowing({SETTINGS: found}))

    assert env_of(answer.object)["GPU_ID"] == "0"
    assert f'ConfigMap "settings" {state}' in answer.verdict.warnings[0]
    assert answer.verdict.warnings[0] in answer.object["metadata"]["annotations"][CHANGES]


def test_an_optional_config_map_may_be_absent():
    answer = Answer(reading_settings(optional=True), facts=knowing({SETTINGS: None}))

    assert answer.told == [("gpu-indices", "fix")]


def mounting(count):
    names = [f"c{number}" for number in range(count)]
    volumes = {name: {"configMap": {"name": name}} for name in names}
    return pod(app(mounts={f"/etc/{name}": name for name in names}), volumes=volumes), names


def test_the_last_config_map_within_the_limit_is_patched_and_one_more_is_denied():
    manifest, names = mounting(config_maps.MOST_CONFIG_MAPS)
    contents = {name: {} for name in names} | {names[-1]: {"app.ini": "gpu-id=1\n"}}

    assert f"--found=/etc/{names[-1]}/app.ini" in Admission(manifest, contents).init[0]["args"]

    verdict = Admission(mounting(config_maps.MOST_CONFIG_MAPS + 1)[0]).verdict
    assert verdict.code == 403
    assert "read 257 ConfigMaps, and the limit is 256" in verdict.denial


def test_config_maps_past_the_size_limit_are_denied_for_good():
    manifest, names = mounting(20)

    verdict = Admission(manifest, {name: {"a": "x" * 10**6} for name in names[:17]}).verdict

    assert verdict.code == 403
    assert "over 16 MiB of ConfigMaps" in verdict.denial


def test_a_file_that_many_containers_mount_is_parsed_once():
    text = "# a comment\n" * 10_000 + "gpu-id=1\n"
    apps = [app(name=f"app-{number}", mounts={"/etc/app": "c"}) for number in range(8)]

    result = Admission(pod(*apps, volumes={"c": {"configMap": {"name": "c"}}}), {"c": {"app.ini": text}})

    assert len(result.init) == 8


@pytest.mark.parametrize("text", ["# padding\n" * 30_000, "a;" * 100_000], ids=["long", "dense"])
def test_a_file_past_the_share_for_parsing_costs_a_warning_and_not_the_pod(text):
    manifest = pod(app(mounts={"/etc/app": "c"}), volumes={"c": {"configMap": {"name": "c"}}})

    result = Admission(manifest, {"c": {"run.sh": text + "x --gpu-id 1\n"}})

    assert result.verdict.allowed
    assert "was not checked for GPU indices" in result.pod["metadata"]["annotations"][CHANGES]


def index_findings(result):
    return [each for each in result.verdict.findings if each.rule == "gpu-indices" and each.severity == "fix"]


def test_each_repair_says_what_to_write_where_the_index_stands():
    container = app(args=["--gpu-id=3"], envFrom=[{"configMapRef": {"name": "e"}}], mounts={"/etc/app": "c"})
    manifest = pod(container, volumes={"c": {"configMap": {"name": "c"}}})

    result = Admission(manifest, {"e": {"GPU_ID": "3"}, "c": {"app.ini": "\ufeffgpu-id=3\n"}})

    assert [
        ([edit.value for edit in each.suggestion], each.config_texts) for each in index_findings(result)
    ] == [
        ([], {("e", "GPU_ID"): "0"}),
        ([["--gpu-id=0"]], None),
        ([], {("c", "app.ini"): "\ufeffgpu-id=0\n"}),
    ]


@pytest.mark.parametrize(
    "manifest",
    [
        pod(app(args=["--gpu-id=3"]), listed="/opt/app.ini"),
        pod(app(args=["--gpu-id=3"], envFrom=[{"configMapRef": {"name": "absent"}}])),
        pod(app(args=["--gpu-id=3"], env={"GPU_ID": "4"})),
    ],
    ids=["a file in the image", "an unread ConfigMap", "two indices for one GPU"],
)
def test_nothing_is_suggested_unless_all_indices_are_in_sight_and_stay_apart(manifest):
    found = index_findings(Admission(manifest, {"absent": None}))

    assert found
    assert not any(each.suggestion or each.config_texts for each in found)


def test_validate_refuses_for_a_late_config_map_only_if_mutate_missed_the_pod():
    mutated = Answer(reading_settings(), facts=knowing({SETTINGS: {"data": {}}}))
    marked = applied(mutated.request.object, mutated.verdict.sent_patch)

    assert Answer(marked, facts=knowing({}), validating=True).allowed
    missed = Answer(mutated.object | {"metadata": {"name": "p"}}, facts=knowing({}), validating=True)
    assert (missed.allowed, missed.verdict.code) == (False, 429)
