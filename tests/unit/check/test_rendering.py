import os
from pathlib import Path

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
def test_a_finding_names_its_template_and_line(repository, tools, path):
    repository.write(CHART)

    (result,) = repository.results(path, "--render", "-n", "team")

    finding = result["findings"][0]
    assert (result["file"], result["name"]) == ("charts/app/templates/pod.yaml", "team")
    assert (finding["rule"], finding["line"]) == ("gpu-quantity", 11)


def test_what_an_overlay_builds_takes_the_place_of_its_files(repository, tools):
    repository.write(OVERLAY)

    status, out, _ = repository.check(".", "--render")

    assert out.startswith("prod/kustomization.yaml:1: Deployment w: denied\n  deny  [gpu-limit]")
    assert (status, out.splitlines()[-1]) == (1, "0 admitted, 1 denied")


def test_a_failed_render_is_an_error_and_the_rest_is_checked(repository, tools):
    repository.write(CHART | OVERLAY | {"charts/app/templates/x.yaml": '{{ fail "set a model" }}'})

    status, out, err = repository.check(".", "--render")

    assert (status, "Deployment w: denied" in out) == (2, True)
    assert err.startswith("charts/app/Chart.yaml: `helm template` failed (Error:")
    assert "set a model" in err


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
