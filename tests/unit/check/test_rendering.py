import json
import os
from pathlib import Path
from textwrap import indent

import pytest

from tests.support.builders import gpu_pod, workload
from webhook.tools.demo.tools import tool

CHART = {
    "charts/app/Chart.yaml": "apiVersion: v2\nname: other-name\nversion: 0.1.0\n",
    "charts/app/values.yaml": "gpus: 0.5\n",
    "charts/app/templates/pod.yaml": """\
{{- /* two lines
that the output lacks */ -}}
apiVersion: v1
kind: Pod
metadata: {name: "{{ .Release.Namespace }}"}
spec:
  containers:
  - name: app
    resources:
      limits:
        nvidia.com/gpu: {{ .Values.gpus }}
""",
}
REQUEST_TWO = workload(gpu_pod(resources={"requests": {"nvidia.com/gpu": "2"}}))
del REQUEST_TWO["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]
OVERLAY = {
    "base/kustomization.yaml": "resources: [w.json]\n",
    "base/w.json": workload(gpu_pod()),
    "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: two.json}]\n",
    "prod/two.json": REQUEST_TWO,
}


@pytest.fixture
def tools(monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join(str(tool(name).parent) for name in ("helm", "kubectl")))


@pytest.mark.parametrize("path", [".", "charts/app/templates/pod.yaml", "charts/app/values.yaml"])
def test_a_finding_names_the_line_of_the_values_that_it_came_from(repository, tools, path):
    repository.write(CHART)

    (result,) = repository.results(path, "--render", "-n", "team")

    finding = result["findings"][0]
    assert (result["file"].removeprefix("./"), result["name"]) == ("charts/app/values.yaml", "team")
    assert (finding["rule"], finding["line"]) == ("gpu-quantity", 1)


def test_a_finding_of_the_template_itself_names_its_line(repository, tools):
    template = CHART["charts/app/templates/pod.yaml"].replace("{{ .Values.gpus }}", "0.5")
    repository.write(CHART | {"charts/app/templates/pod.yaml": template})

    for options in ([], ["--render"]):
        assert repository.denials(".", *options) == [("charts/app/templates/pod.yaml", 11, "gpu-quantity")]


HALF = "worker:\n  resources:\n    limits:\n      nvidia.com/gpu: 0.5\n"
FROM_VALUES = {
    "c/Chart.yaml": "apiVersion: v2\nname: c\nversion: 0.1.0\n",
    "c/values.yaml": "worker: {resources: {}}\n",
    "c/templates/pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n"
    "  - name: app\n    resources: {{ toJson .Values.worker.resources }}\n",
}


def test_each_values_file_in_a_chart_is_tried_and_denied_once(repository, tools):
    no_limit = HALF.replace("limits", "requests").replace("0.5", "1")
    repository.write(FROM_VALUES | {"c/a-values.yaml": HALF, "c/ci/b.yaml": HALF, "c/gpu.yaml": no_limit})
    halves = [("c/a-values.yaml", 4, "gpu-quantity"), ("c/ci/b.yaml", 4, "gpu-quantity")]

    assert repository.denials(".") == halves
    assert repository.denials(".", "--render") == [*halves, ("c/gpu.yaml", 4, "gpu-limit")]
    assert repository.check(".", "--render")[1].endswith("4 checked whole, 0 in part, 0 not at all\n")


def test_named_values_are_laid_over_each_other(repository, tools):
    repository.write(FROM_VALUES | {"a, b.yaml": HALF, "one.yaml": HALF.replace("0.5", "1")})
    half, one = ("--values", "a, b.yaml"), ("--values", "one.yaml")

    assert repository.denials("c", *one, *half) == [("a, b.yaml", 4, "gpu-quantity")]
    assert repository.check("c", *half, *one)[0] == 0
    assert repository.check("c", "--values", "gone.yaml")[0] == 2
    assert "--values is for one chart, and the paths hold 0" in repository.check("one.yaml", *one)[2]


def test_the_settings_say_how_a_chart_is_deployed_but_run_nothing(repository, tools):
    settings = "charts:\n- {path: charts/app, values: [prod.yaml], namespace: video}\n"
    repository.write(CHART | {".gpu-warden.yaml": settings, "prod.yaml": "gpus: 2\n"})

    (result,) = (each for each in repository.results(".", "--render") if each["kind"])

    assert (result["name"], result["allowed"]) == ("video", True)
    assert "Pod" not in [each["kind"] for each in repository.results(".")]
    repository.write({".gpu-warden.yaml": "charts: [{path: gone}]\n"})
    assert "gone: it has no Chart.yaml" in repository.check(".", "--render")[2]


def test_what_is_sound_but_needs_more_is_named_and_its_fragments_are_checked(repository, tools):
    head = "apiVersion: v2\nname: c\nversion: 0.1.0\n"
    repository.write(
        {
            "a/Chart.yaml": head + "dependencies: [{name: b, version: 0.1.0, repository: 'file://../b'}]\n",
            "a/values.yaml": HALF,
            "b/Chart.yaml": head,
            "b/templates/x.yaml": '{{ required "set a model" .Values.model }}',
            "c/Chart.yaml": head,
            "c/templates/x.yaml": "{{ .Values.model.name }}",
            "d/kustomization.yaml": "configMapGenerator: [{name: c, envs: [local.env]}]\n",
            "e/kustomization.yaml": "resources: [job.yaml]\n",
            "e/job.tpl.yaml": "",
        }
    )

    status, out, err = repository.check(".", "--render", "-o", "json")

    assert (status, err.startswith("passed over")) == (1, True)
    assert [each.rpartition("; ")[2][:27] for each in json.loads(out)["notRendered"]] == [
        "run `helm dependency build`",
        *["give its values with --valu"] * 2,
        "create the file that its ge",
        "make that file first",
    ]


def test_a_kustomization_may_read_any_file_of_its_repository_and_no_other(
    repository, tools, tmp_path_factory
):
    outside = tmp_path_factory.mktemp("outside") / "w.json"
    outside.write_text(json.dumps(workload(gpu_pod())))
    repository.write({"app/kustomization.yaml": "resources: [../w.json]\n", "w.json": workload(gpu_pod())})

    assert repository.files_checked("app", "--render") == ["app/kustomization.yaml"]
    Path("w.json").unlink()
    Path("w.json").symlink_to(outside)
    assert "is not in or below" in repository.check("app", "--render")[2]


def test_a_kustomization_that_cannot_be_built_is_an_error_with_its_cause(repository, tools):
    claim = (
        "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: c}\nspec:\n  volumeName: {{NAME}}\n"
    )
    repository.write({"a/kustomization.yaml": "resources: [gone.yaml]\n"})
    repository.write({"b/kustomization.yaml": "resources: [c.yaml]\n", "b/c.yaml": claim})

    status, _, err = repository.check(".", "--render")

    assert (status, "gone.yaml" in err) == (2, True)
    assert "b/c.yaml:5: this line has an unrendered {{ }} template" in err


def test_a_built_release_keeps_its_own_lines(repository, tools):
    head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: r}\nspec:\n  values:\n"
    repository.write({"kustomization.yaml": "resources: [r.yaml]\n", "r.yaml": head + indent(HALF, "    ")})

    assert repository.denials(".", "--render") == [("r.yaml", 9, "gpu-quantity")]


def test_what_an_overlay_builds_takes_the_place_of_its_files(repository, tools):
    repository.write(OVERLAY)

    status, out, _ = repository.check(".", "--render")

    assert out.startswith("prod/kustomization.yaml:1: Deployment w: denied\n  deny  [gpu-limit]")
    assert (status, out.splitlines()[-1]) == (1, "0 admitted, 1 denied")


def test_a_failed_render_is_an_error_and_the_rest_is_checked(repository, tools):
    repository.write(CHART | OVERLAY | {"charts/app/templates/x.yaml": "{{ model }}"})

    status, out, err = repository.check(".", "--render")

    assert (status, "Deployment w: denied" in out) == (2, True)
    assert err.startswith("charts/app/Chart.yaml: `helm template` failed (Error:")
    assert '"model" not defined' in err


def test_a_missing_tool_matters_only_with_the_flag(repository, monkeypatch):
    repository.write(CHART | OVERLAY)
    monkeypatch.setenv("PATH", "")

    status, out, err = repository.check(".", "--render")

    assert (status, "base/w.json:1: Deployment w: admitted" in out) == (2, True)
    assert "--render needs helm, which is not on PATH" in err
    assert "--render needs kubectl, which is not on PATH" in err
    assert repository.check(".")[0] == 0


def test_a_template_is_never_fixed(repository, tools):
    template = CHART["charts/app/templates/pod.yaml"].replace("nvidia.com/gpu: {{ .Values.gpus }}", "gpus: 1")
    repository.write(CHART | {"charts/app/templates/pod.yaml": template})

    assert repository.check(".", "--render", "--fix")[0] == 1
    assert Path("charts/app/templates/pod.yaml").read_text() == template
