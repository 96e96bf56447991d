import io
import json
import subprocess
import sys

import pytest
import yaml

from tests.support.builders import GPU, NVD, PRIVILEGED, container, env_of, gpu_pod, node, pod, workload
from webhook.admission.engine.catalog import RULES
from webhook.cli.main import main

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: café
spec:
  containers:
  - name: app
    image: example.com/app:1
    args: ["--rate", "2"]
    securityContext:
      privileged: true
    resources:
      limits:
        nvidia.com/gpu: 1
"""


def rules_of(result):
    return [finding["rule"] for finding in result["findings"]]


AS_SAVED = {
    "utf-8": POD,
    "bom": POD.encode("utf-8-sig"),
    "utf-16": POD.encode("utf-16"),
    "utf-16 without a mark": POD.encode("utf-16-be"),
    "crlf": POD.replace("\n", "\r\n"),
    "windows-1252": POD.encode("cp1252"),
    "joined with cat": f"\ufeff# one\n---\n\ufeff{POD}",
    "empty documents": f"---\n# nothing\n---\n{POD}---\n",
    "json with tabs": json.dumps(yaml.safe_load(POD), indent="\t"),
    "json stream": json.dumps(yaml.safe_load(POD))
    + '{"apiVersion": "v1", "kind": "Service", "x": "\\ud83d\\ude00"}',
    "list": {"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(POD)]},
    "pod list": {"apiVersion": "v1", "kind": "PodList", "items": [yaml.safe_load(POD.split("Pod\n")[1])]},
    "yes": POD.replace("true", "yes"),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_reads_manifests_as_people_save_them(check, content):
    status, (result,), _ = check(content)

    assert (status, result["kind"], result["name"], result["allowed"]) == (0, "Pod", "café", True)
    assert rules_of(result) == ["privileged", "runtime-class", "node-selector"]
    assert result["findings"][0]["path"] == "spec.containers[0].securityContext.privileged"
    assert result["object"]["spec"]["containers"][0]["securityContext"] == {}


def test_a_repair_to_an_anchor_does_not_reach_its_alias(check):
    text = (
        POD.replace("- name: app", "- &app\n    name: app")
        + "  - <<: *app\n    name: net\n    resources: {}\n"
    )

    _, (result,), _ = check(text)

    assert [each["securityContext"] for each in result["object"]["spec"]["containers"]] == [{}, PRIVILEGED]


def test_scalars_are_read_as_kubectl_reads_them(check):
    _, (result,), _ = check(POD.replace('["--rate", "2"]', "[12:30, 2026-01-02, 1.2.3, =]"))

    assert result["object"]["spec"]["containers"][0]["args"] == ["12:30", "2026-01-02", "1.2.3", "="]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
UNREADABLE = [
    (POD.replace("    image", "\timage"), ":8: a tab indents this line"),
    (POD.replace("- name", "– name"), ":7: an en-dash"),
    (POD.replace("    image", "\u00a0\u00a0\u00a0\u00a0image"), ":8: this line has a no-break space"),
    (POD.replace("gpu: 1", "gpu: “1”"), ":14: this line has curly quotes"),
    (POD.replace("gpu: 1", "gpu: {{ .Values.gpus }}"), ":14: this line has an unrendered {{ }} template"),
    ("{{- if .Values.on }}\n" + POD, ":1: this line has an unrendered {{ }} template"),
    (
        POD.replace("gpu: 1", "gpu: $GPUS"),
        ":14: spec.containers[0].resources.limits[nvidia.com/gpu] is $GPUS",
    ),
    ("\n".join(line.strip() for line in POD.splitlines()), "indentation was probably lost"),
    (POD.replace("      privileged", "    privileged"), ':11: "privileged" is not a field of a container'),
    (POD.replace("        nvidia", "      nvidia"), ':14: "nvidia.com/gpu" is not under resources.limits'),
    (
        POD.replace("limits", "limit"),
        ':13: "limit" is not a field of a container\'s resources; write "limits"',
    ),
    (POD.replace("securityContext", "security_context"), 'write "securityContext"'),
    (
        POD.replace("kind: Pod", "kind: pod"),
        ':2: v1 has no kind "pod"; write "apiVersion: v1" and "kind: Pod"',
    ),
    (POD.replace("kind: Pod", "kind: Pods"), 'v1 has no kind "Pods"'),
    (POD.replace("kind: Pod", "kind: Deployment"), 'write "apiVersion: apps/v1" and "kind: Deployment"'),
    (POD.replace("kind: Pod\n", ""), ":1: this object has no kind"),
    (POD.replace("v1\nkind: Pod", "apps/v1\nkind: Deployment"), "spec.template is empty"),
    (POD.replace('"2"', "2"), ":9: spec.containers[0].args[1] is a number, but must be text; put it in"),
    (b"\x89PNG\0\0\xff", "this is not a text file"),
    ('{"kind": "Pod" "a": 1}', ":1: not valid JSON"),
    ("- " * 150 + "x", "nests more than 100 levels"),
    ("[" * 100_000, "nest"),
    (BOMB, "aliases expand to over"),
    ("a: &a [*a]", "no anchor &a ends before this"),
    ("", "no Kubernetes object"),
]


@pytest.mark.parametrize(("content", "error"), UNREADABLE, ids=[error for _, error in UNREADABLE])
def test_what_cannot_be_read_names_its_line_and_cause(check, content, error):
    status, results, stderr = check(content)

    assert (status, results or []) == (2, [])
    assert error in stderr


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        (POD + "        nvidia.com/gpu: 2\n", "repeated-key"),
        (POD.replace("--rate", "–rate"), "typographic-dash"),
        (POD.replace('"2"', "“2”"), "curly-quotes"),
        (POD.replace("app:1", "app:1\u00a0"), "no-break-space"),
        (POD + "  futureField: 1\n", "unknown-field"),
    ],
)
def test_what_reads_but_looks_wrong_draws_a_warning(check, content, rule):
    status, (result,), _ = check(content)

    assert status == 0
    assert [each["rule"] for each in result["findings"] if each["severity"] == "warn"] == [rule]


def test_the_last_of_a_repeated_key_wins(check):
    assert check(POD + "        nvidia.com/gpu: 0.5\n")[0] == 1


def test_stdin(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(POD.replace("gpu: 1", "GPU: 1").encode())))

    assert main(["check", "-"]) == 1
    assert capsys.readouterr().out.startswith("stdin:1: Pod café: denied\n  deny  [gpu-name]")


def test_yaml_output_is_the_json_report(check):
    assert yaml.safe_load(check(POD, "-o", "yaml")[1])["results"] == check(POD)[1]


def test_nodes_give_the_fit(check, tmp_path):
    (tmp_path / "nodes.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [node()]}))

    assert "[gpu-fit]" in check(POD.replace("gpu: 1", "gpu: 4"), "--nodes", str(tmp_path / "nodes.json"))[1]


def test_a_workloads_object_shows_its_pods_as_they_would_be_admitted(check):
    _, (result,), _ = check(workload(pod(container()), "CronJob"))

    assert env_of(result["object"]["spec"]["jobTemplate"]["spec"]["template"]) == {NVD: "void"}
    assert result["findings"][0]["path"] == "spec.jobTemplate.spec.template.spec.containers[0].env"


def custom(api_version, kind, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, "spec": spec}


def test_pod_specs_are_found_inside_custom_resources(check):
    groups = [{"template": {"spec": gpu_pod(limits=limits)["spec"]}} for limits in (GPU, {"gpu": "1"})]

    status, (result,), _ = check(custom("ray.io/v1", "RayCluster", {"workerGroupSpecs": groups}))

    assert status == 1
    assert [each["path"] for each in result["findings"] if each["severity"] == "deny"] == [
        "spec.workerGroupSpecs[1].template.spec.containers[0].resources.limits.gpu"
    ]


def test_a_kserve_model_is_a_container(check):
    model = {"storageUri": "s3://m", "resources": {"limits": GPU}, "securityContext": PRIVILEGED}

    _, (result,), _ = check(
        custom("serving.kserve.io/v1beta1", "InferenceService", {"predictor": {"model": model}})
    )

    assert result["findings"][0]["path"] == "spec.predictor.model.securityContext.privileged"
    assert result["object"]["spec"]["predictor"] == {
        "model": model | {"securityContext": {}},
        "runtimeClassName": "nvidia",
        "nodeSelector": {"nvidia.com/gpu.present": "true"},
    }


def test_rules_lists_each_id_once(capsys):
    main(["rules"])

    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert sorted(listed) == sorted({rule.id for rule in RULES})


def test_check_loads_nothing_that_only_a_cluster_needs(tmp_path):
    (tmp_path / "pod.yaml").write_text(POD, encoding="utf-8")
    command = [sys.executable, "-X", "importtime", "-m", "webhook", "check", str(tmp_path / "pod.yaml")]

    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "yaml" in loaded
    assert not loaded & {"aiohttp", "kubernetes", "cryptography", "rich", "asyncio"}


def test_a_zero_width_no_break_space_inside_a_value_is_kept(check):
    _, (result,), _ = check(POD.replace('"2"', '"a\ufeffb", c\ufeffd'))

    assert result["object"]["spec"]["containers"][0]["args"] == ["--rate", "a\ufeffb", "c\ufeffd"]


def test_a_field_of_a_recent_kubernetes_is_no_misspelling(check):
    status, (result,), _ = check(POD + "  schedulingGroup: {podGroupName: trainers}\n")

    assert (status, rules_of(result)) == (0, ["privileged", "runtime-class", "node-selector"])


def test_a_whole_number_may_have_a_point_as_with_kubectl(check):
    _, (result,), _ = check(POD.replace("privileged: true", "runAsUser: 1000.0"))

    assert json.dumps(result["object"]["spec"]["containers"][0]["securityContext"]) == '{"runAsUser": 1000}'
