import json
from xml.etree import ElementTree

import pytest

from tests.support.builders import gpu_pod

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers:
  - name: app
    args: [–c]
    resources:
      limits:
        nvidia.com/gpu: 1
"""
FILES = {
    "a,b.yaml": POD.replace("gpu: 1", "GPU: 1").replace("–", "-"),
    "bad.yaml": POD + "\tx: 1\n",
    "good.yaml": POD.replace("–", "-"),
    "warned.yaml": POD,
}
DENIAL = (
    '[gpu-name] container "app": no node offers a resource spelt "nvidia.com/GPU", '
    'so the Pod would never start; write "nvidia.com/gpu"'
)


def custom(spec, kind="Trainer"):
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "t"}, "spec": spec}


def test_text_shows_the_line_and_fits_a_pipe(repository):
    repository.write(FILES)

    assert repository.check("a,b.yaml")[1] == (
        "a,b.yaml:1: Pod p: denied\n"
        '  deny  [gpu-name] container "app": no node offers a resource spelt "nvidia.com/GPU", '
        "so the Pod would never start;\n"
        '        write "nvidia.com/gpu"\n'
        "        10 | nvidia.com/GPU: 1\n"
        "0 admitted, 1 denied\n"
    )


def test_routine_repairs_are_shown_only_on_request(repository):
    repository.write(FILES)

    assert repository.check("good.yaml")[1] == "good.yaml:1: Pod p: admitted\n1 admitted, 0 denied\n"
    assert "[runtime-class]" in repository.check("good.yaml", "-v")[1]
    assert "[runtime-class]" in repository.check("good.yaml", "-o", "json")[1]


def test_a_long_list_leaves_out_the_objects_with_nothing_to_say(repository):
    repository.write({"all.json": [gpu_pod()] * 21})

    assert repository.check("all.json")[1] == "21 admitted, 0 denied\n"


@pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])
def test_fail_on_warn_fails_a_warning_and_no_sound_pod(repository, mode):
    repository.write(FILES)

    assert repository.check("warned.yaml", "--mode", mode)[0] == 0
    assert repository.check("warned.yaml", "--mode", mode, "--fail-on", "warn")[0] == 1
    assert repository.check("good.yaml", "--mode", mode, "--fail-on", "warn")[0] == 0


def test_github_annotations_have_file_and_line(repository):
    repository.write(FILES)

    unreadable, denied, warned, *_ = repository.check(".", "-o", "github")[1].splitlines()

    assert unreadable.startswith("::error file=bad.yaml,line=11,title=gpu-warden%3A unreadable::")
    assert denied == f"::error file=a%2Cb.yaml,line=10,title=gpu-warden%3A Pod p::{DENIAL}"
    assert warned.startswith("::warning file=warned.yaml,line=7,")


def test_junit_has_a_case_for_each_object_and_each_unreadable_file(repository):
    repository.write(FILES)

    suites = ElementTree.fromstring(repository.check(".", "-o", "junit")[1])

    counts = [[suite.get(key) for key in ("tests", "failures", "errors")] for suite in suites]
    assert counts == [["1", "1", "0"], ["1", "0", "1"], ["1", "0", "0"], ["1", "0", "0"]]
    assert suites.find(".//failure").text == f"./a,b.yaml:10: {DENIAL}"
    assert suites[3].find("system-out").text.startswith("./warned.yaml:7: [typographic-dash]")


def test_sarif_points_at_each_line_and_describes_each_rule(repository):
    repository.write(FILES | {"odd.yaml": FILES["good.yaml"] + "  future: 1\n"})

    (run,) = json.loads(repository.check(".", "-o", "sarif")[1])["runs"]

    places = [each["locations"][0]["physicalLocation"] for each in run["results"]]
    assert [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places] == [
        ("a%2Cb.yaml", 10),
        ("odd.yaml", 11),
        ("warned.yaml", 7),
    ]
    assert {each["ruleId"] for each in run["results"]} <= {
        each["id"] for each in run["tool"]["driver"]["rules"]
    }
    assert not run["invocations"][0]["executionSuccessful"]


@pytest.mark.parametrize("output", ["text", "json", "yaml", "sarif", "junit", "github"])
def test_every_format_tells_of_a_gpu_outside_any_pod_spec(repository, output):
    repository.write({"t.json": custom({"worker": {"resources": {"limits": {"gpu": "1"}}}})})

    status, out, _ = repository.check("t.json", "-o", output)

    assert (status, "[unchecked]" in out) == (0, True)


@pytest.mark.parametrize(
    "spec",
    [
        {"templates": [{"container": {"resources": {"limits": {"nvidia.com/GPU": 1}}}}]},
        {"executor": {"gpu": {"name": "nvidia.com/GPU", "quantity": 2}}},
        {"resources": {"requests": {"nvidia.com/GPU": 1}, "limits": {"nvidia.com/GPU": 1}}},
    ],
)
def test_a_near_miss_outside_any_pod_spec_is_denied_and_fixed(repository, spec):
    written = json.dumps(custom(spec))
    repository.write({"t.json": written})

    (result,) = repository.results("t.json")

    assert [(each["rule"], each["severity"]) for each in result["findings"]] == [
        ("unchecked", "warn"),
        ("gpu-name", "deny"),
    ]
    assert repository.fixed(written) == written.replace("GPU", "gpu")


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("NodePool", {"limits": {"nvidia.com/gpu": 8}}),
        ("Queue", {"resources": {"gpu": {"quota": 4}}}),
        ("Trainer", {"resources": {"limits": {"nvidia.com/gpu": 0}}}),
    ],
)
def test_a_bound_on_gpus_is_no_request(repository, kind, spec):
    repository.write({"t.json": custom(spec, kind)})

    assert repository.results("t.json") == []


@pytest.mark.parametrize("options", [[], ["-o", "github"], ["-o", "junit"], ["--diff"], ["--fix"]])
def test_names_stay_text(repository, options):
    hostile = "x\n::error::owned\x1b[2J"
    pod = gpu_pod(name=hostile, limits={"nvidia.com/GPU": "1"}) | {"metadata": {"name": hostile}}
    repository.write({f"{hostile}.json": pod, f"{hostile}.yaml": FILES["bad.yaml"]})

    _, out, err = repository.check(".", *options)

    assert "owned" in out + err
    assert "\x1b" not in out + err
    assert not any(line.lstrip().startswith("::error::") for line in (out + err).splitlines())
