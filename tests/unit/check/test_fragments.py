from pathlib import Path
from random import Random
from textwrap import indent

import pytest

from tests.support.builders import GPU, PRIVILEGED, gpu_pod, workload
from webhook.model.text import writing

ASK = "NAME: AMOUNT"
RESOURCES = f"resources:\n  limits:\n    {ASK}\n"


def under(head, body):
    """The body, indented below the last line of the head."""
    last = head.splitlines()[-1]
    return f"{head}\n{indent(body, ' ' * (len(last) - len(last.lstrip(' -')) + 2))}"


def kind(version, name, rest):
    return f"apiVersion: {version}\nkind: {name}\nmetadata: {{name: x}}\n{rest}"


RELEASE = kind("helm.toolkit.fluxcd.io/v2", "HelmRelease", "spec:\n  values:")
APPLICATION = kind("argoproj.io/v1alpha1", "Application", "spec:\n  source:\n    helm:\n      ")
PATCH = kind("apps/v1", "Deployment", "spec:\n  template:\n    spec:\n      containers:\n      - name: a\n")
PATCH += indent(RESOURCES, " " * 8)
OPERATION = under("- op: add\n  path: /spec/template/spec/containers/0\n  value:", RESOURCES)
FORMS = {
    "values.yaml": RESOURCES,
    "profiles.yaml": f"profiles:\n  small:\n    requests: {{{ASK}}}\n",
    "hub.yaml": f"spawner:\n  extra_resource_limits:\n    {ASK}\n",
    "release.yaml": under(RELEASE, RESOURCES),
    "listed.yaml": under(RELEASE, f"containers:\n- env: {{A: 1}}\n{indent(RESOURCES, '  ')}"),
    "object.yaml": under(APPLICATION + "valuesObject:", RESOURCES),
    "string.yaml": under(APPLICATION + "values: |", f"# a comment\n\n{RESOURCES}"),
    "nim.yaml": under(kind("apps.nvidia.com/v1alpha1", "NIMService", "spec:"), RESOURCES),
    "runner.yaml": under(
        kind("ome.io/v1", "Runtime", "spec:\n  containers: [{name: a}]\n  runner:"), RESOURCES
    ),
    "directive.yaml": f"$patch: merge\n{PATCH}",
    "k/strategic.yaml": PATCH,
    "k/operations.yaml": OPERATION,
    "k/kustomization.yaml": under(
        "patches:\n- path: strategic.yaml\n- path: operations.yaml\n- patch: |-", OPERATION
    ),
}
UNWRITTEN = {
    "chart/templates/pod.yaml": f"{{{{- if .Values.gpu }}}}\n{RESOURCES}{{{{- end }}}}\n",
    "job.tftpl.yaml": f"%{{ if gpu }}\n{PATCH}%{{ endif }}\n",
    "config.yaml": under(kind("v1", "ConfigMap", "data:\n  values.yaml: |"), RESOURCES),
    "quoted.yaml": APPLICATION + f'values: "resources:\\n  limits:\\n    {ASK}"\n',
}
ROUTINE = ("unchecked", "image-visible-devices")
CHART = {"chart/Chart.yaml": "apiVersion: v2\nname: c\nversion: 0.1.0\n"}


def asking(name, amount, forms=FORMS | UNWRITTEN):
    return {file: text.replace(ASK, f"{name}: {amount}") for file, text in forms.items()}


def at_each_ask(rule):
    forms = (FORMS | UNWRITTEN).items()
    return sorted((file, text[: text.index(ASK)].count("\n") + 1, rule) for file, text in forms)


def told(repository, *arguments):
    findings = (each for result in repository.results(*arguments) for each in result["findings"])
    return [
        (each["rule"], each["severity"], each["line"]) for each in findings if each["rule"] not in ROUTINE
    ]


@pytest.mark.parametrize(
    ("name", "amount", "rule"),
    [
        ("nvidia.com/gpu", 0.5, "gpu-quantity"),
        ("nvidia.com/GPU", 1, "gpu-name"),
        ("nvidia.com/mig-1g.5g", 1, "mig-profile"),
        ("nvidia.com/gpumem", "4Gi", "hami-memory"),
    ],
)
def test_every_form_is_denied_at_its_own_line(repository, name, amount, rule):
    repository.write(CHART | asking(name, amount))

    assert repository.denials(".") == at_each_ask(rule)


@pytest.mark.parametrize("amount", [1, "${GPUS}", "null", 0])
def test_a_sound_or_unfilled_fragment_has_no_finding_and_is_never_admitted(repository, amount):
    repository.write(CHART | asking("nvidia.com/gpu", amount))

    status, out, _ = repository.check(".", "--fail-on", "warn")

    assert (status, told(repository, ".")) == (0, [])
    assert "0 admitted, 0 denied" in out or amount in ("null", 0)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (("nvidia.com/GPU", 1), ("nvidia.com/gpu", 1)),
        (("nvidia.com/gpumem", "4Gi"), ("nvidia.com/gpumem", 4096)),
    ],
)
def test_fix_mends_every_form_but_templates_and_data(repository, wrong, right, newline):
    repository.write(CHART | {file: text.replace("\n", newline) for file, text in asking(*wrong).items()})

    repository.check(".", "--fix")

    for file, text in (asking(*right, FORMS) | asking(*wrong, UNWRITTEN)).items():
        assert Path(file).read_bytes().decode() == text.replace("\n", newline)


@pytest.mark.parametrize("file", FORMS)
def test_a_fragment_may_be_named_alone(repository, file):
    repository.write(asking("nvidia.com/gpu", 0.5))

    assert repository.denials(file) == [each for each in at_each_ask("gpu-quantity") if each[0] == file]


def test_a_pointer_may_name_the_resource_and_operations_add_up(repository):
    container = "/spec/containers/0"
    patch = (
        f"- op: add\n  path: {container}/resources/limits/nvidia.com~1GPU\n  value: 0.5\n"
        f"- op: add\n  path: {container}/env/-\n  value: {{name: NVIDIA_VISIBLE_DEVICES, value: all}}\n"
    )
    repository.write({"p.yaml": patch})

    assert told(repository, "p.yaml") == [("gpu-name", "deny", 2), ("gpu-quantity", "deny", 3)]
    assert repository.fixed(patch.replace("0.5", "1")) == patch.replace("0.5", "1").replace("GPU", "gpu")
    assert told(repository, "in.yaml") == [("visible-devices", "fix", 6)]


ONE = RESOURCES.replace(ASK, "nvidia.com/gpu: 1")


@pytest.mark.parametrize(
    ("env", "after"),
    [
        ("env:\n  TZ: UTC\n  NVIDIA_VISIBLE_DEVICES: all\n", "env:\n  TZ: UTC\n"),
        ("env:\n- name: TZ\n- {name: NVIDIA_VISIBLE_DEVICES, value: 0}\n", "env:\n- name: TZ\n"),
        ("image: x\nenv:\n- {name: NVIDIA_VISIBLE_DEVICES, value: all}\n", None),
        ("env:\n  CUDA_VISIBLE_DEVICES: 3\n  NVIDIA_VISIBLE_DEVICES: all\n", None),
    ],
)
def test_a_device_variable_beside_a_grant_goes_where_nothing_hangs_on_it(repository, env, after):
    repository.write({"values.yaml": env + ONE})

    assert told(repository, ".") == [("visible-devices", "fix", 3)]
    assert repository.fixed(env + ONE) == (after or env) + ONE


def test_privileged_only_warns_in_enforce_and_is_never_fixed(repository):
    values = "securityContext: {privileged: true}\n" + ONE

    assert repository.fixed(values) == values
    assert told(repository, "in.yaml") == [("privileged", "warn", 1)]
    assert told(repository, "in.yaml", "--mode", "strict") == [("privileged", "fix", 1)]


def test_a_missing_limit_may_be_added_but_an_unequal_one_is_wrong(repository):
    request = "  requests: {nvidia.com/gpu: 2}\n"
    repository.write({"a.yaml": f"resources:\n{request}", "b.yaml": ONE + request})

    assert repository.denials(".") == [("b.yaml", 4, "gpu-limit")]


def test_bounds_and_settings_are_no_fragments(repository):
    limits = "limits: {nvidia.com/gpu: 0.5}"
    files = {
        "node.yaml": kind("v1", "Node", f"status: {{{limits}}}"),
        "pool.yaml": kind("karpenter.sh/v1", "NodePool", f"spec: {{{limits}}}"),
        "queue.yaml": kind("scheduling.volcano.sh/v1", "Queue", f"spec: {{resources: {{{limits}}}}}"),
        "crd.yaml": kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"spec: {{{limits}}}"),
        "values.yaml": f"quota: {{resources: {{{limits}}}}}\nnodePools: [{{{limits}}}]\n",
        "plugin.yaml": "sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 4}]}}\n",
        "train.yaml": "gpus: 0.5\n",
    }
    repository.write(files)

    assert repository.results(".") == []


def test_a_bare_gpu_is_denied_only_where_its_meaning_is_certain(repository):
    half = "spec: {resources: {limits: {gpu: '0.5'}}}"
    repository.write(
        {
            "a.yaml": kind("nvidia.com/v1alpha1", "DynamoGraphDeployment", half),
            "b.yaml": kind("example.com/v1", "Server", half),
            "c.yaml": kind("example.com/v1", "Model", "spec: {resourceProfile: 'nvidia-gpu-l4:1'}"),
            "d.yaml": under(RELEASE, "resources: {claims: [{name: card}]}"),
            "e.yaml": gpu_pod(),
        }
    )

    status, out, _ = repository.check(".")

    assert (status, 'write "gpu: 1"' in " ".join(out.split())) == (1, True)
    assert out.replace("\n    ", " ").splitlines()[-3:] == [
        "1 admitted, 1 denied, 1 partly checked",
        "[unchecked] GPU requests outside any whole Pod spec, which -v lists: "
        "1 DynamoGraphDeployment, 1 Server, 1 Model, 1 HelmRelease",
        "5 files ask for a GPU: 1 checked whole, 2 in part, 2 not at all",
    ]
    assert ("c.yaml" in out, "c.yaml" in repository.check(".", "-v")[1]) == (False, True)


def test_what_was_never_meant_for_kubectl_is_no_error(repository):
    repository.write(
        {
            "drop.yaml": "$patch: delete\n" + kind("batch/v1", "Job", ""),
            "tool.yaml": "apiversion: tool.example.com/v1\nkind: Settings\nmetadata: {name: s}\nsteps: []\n",
            "a.tftpl.yaml": kind("v1", "Pod", "spec:\n%{ for each in all }\n  containers: []\n"),
        }
    )

    assert repository.check(".")[::2] == (0, "")


def test_the_outermost_kustomization_gives_the_namespace(repository):
    repository.write({"k/kustomization.yaml": "namespace: kube-system\nresources: [p.json]\n"})
    repository.write({"k/p.json": gpu_pod(securityContext=PRIVILEGED)})

    assert told(repository, ".", "--mode", "strict") == []
    repository.write({"team/kustomization.yaml": "namespace: team\nresources: [../k]\n"})
    assert ("privileged", "fix", 1) in told(repository, ".")


@pytest.mark.parametrize(
    ("patches", "warns"),
    [
        ("", True),
        ("patches: [{path: gpu.yaml}]", False),
        ("patches: [{patch: '[{op: remove, path: /spec/replicas}]'}]", True),
    ],
)
def test_a_base_may_get_its_gpu_from_an_overlay(repository, patches, warns):
    repository.write({"app/kustomization.yaml": "resources: [w.json]\n"})
    repository.write({"app/w.json": workload(gpu_pod(limits={}, image="vllm/vllm-openai:v0.9.0"))})
    repository.write({"prod/kustomization.yaml": f"resources: [../app]\n{patches}\n"})

    assert (("gpu-wanted", "warn", 1) in told(repository, ".")) == warns


def test_a_base_that_is_told_of_its_void_hears_the_way_out(repository):
    repository.write({"base/kustomization.yaml": "resources: [w.json]\n"})
    repository.write({"base/w.json": workload(gpu_pod(limits={}, env={"NVIDIA_VISIBLE_DEVICES": "all"}))})

    assert told(repository, ".") == [("visible-devices", "fix", 1), ("gpu-wanted", "warn", 1)]


def test_a_list_of_nodes_does_not_make_a_missing_config_map_a_denial(repository):
    sent = gpu_pod(volumeMounts=[{"name": "config", "mountPath": "/etc/app"}])
    sent["spec"]["volumes"] = [{"name": "config", "configMap": {"name": "made-by-a-script"}}]
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": GPU}}
    repository.write({"app.json": sent, "nodes.json": node})

    for options in ((), ("--nodes", "nodes.json")):
        found = told(repository, "app.json", *options)
        assert [each for each in found if each[0] == "gpu-indices"] == [("gpu-indices", "warn", 1)]


def test_another_projects_node_says_nothing_of_the_clusters_gpus(repository):
    disk = {"kind": "Node", "metadata": {"name": "a", "namespace": "storage"}}
    repository.write({"app.json": gpu_pod(), "node.json": {"apiVersion": "longhorn.io/v1beta2", **disk}})

    assert ("gpu-fit", "warn", 1) not in told(repository, ".")
    repository.write({"node.json": {"apiVersion": "v1", **disk}})
    assert ("gpu-fit", "warn", 1) in told(repository, ".")


def test_a_repeated_key_in_a_file_with_no_gpu_fails_nothing(repository):
    repository.write({"n.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: a, name: b}\n"})

    assert repository.check(".", "--fail-on", "warn")[0] == 0


@pytest.mark.parametrize("source", ["literals: ['GPU_ID=\"3\"']", "envs: [a.env]", "files: [GPU_ID=id]"])
def test_a_generated_config_map_is_read_and_never_written(repository, source):
    kustomization = f"namespace: team\nresources: [p.json]\nconfigMapGenerator:\n- {{name: c, {source}}}\n"
    repository.write({"kustomization.yaml": kustomization, "a.env": "# one\nGPU_ID=3\n", "id": "3"})
    repository.write({"p.json": gpu_pod(envFrom=[{"configMapRef": {"name": "c"}}])})

    assert ("gpu-indices", "fix", 1) in told(repository, ".")
    assert repository.check(".", "--diff")[:2] == (0, "")


def test_a_patch_that_deletes_a_device_variable_sets_none(repository):
    deletion = "        env: [{name: NVIDIA_VISIBLE_DEVICES, $patch: delete}, {name: A}]\n"
    patch = PATCH.replace(ASK, "nvidia.com/gpu: 1") + deletion

    assert repository.fixed(patch) == patch
    assert told(repository, "in.yaml") == []


def test_a_release_is_judged_in_the_namespace_that_it_deploys_to(repository):
    release = asking("nvidia.com/gpu", 0.5)["release.yaml"] + "  targetNamespace: team\n"
    repository.write(
        {"kustomization.yaml": "namespace: kube-system\nresources: [r.yaml]\n", "r.yaml": release}
    )

    assert repository.denials(".") == [("r.yaml", 8, "gpu-quantity")]


def test_a_value_of_any_type_in_any_place_is_no_crash(repository):
    random = Random(1)
    keys = (
        "resources limits requests claims env name value args securityContext privileged containers op path"
    )
    keys = [*keys.split(), "nvidia.com/gpu", "nvidia.com/GPU", "NVIDIA_VISIBLE_DEVICES", "patch", "values"]
    leaves = [None, True, 1, 0.5, "", "add", "/a/-/0", "/resources/limits/nvidia.com~1GPU", ONE, "gpu: ["]

    def value(depth):
        if depth == 0 or random.random() < 0.2:
            return random.choice(leaves)
        if random.random() < 0.2:
            return [{"op": "add", "path": random.choice(leaves), "value": value(depth - 1)}, value(depth - 1)]
        own = {"resources": {"limits": {random.choice(keys[-5:-3]): 1}}} if random.random() < 0.4 else {}
        return own | {random.choice(keys): value(depth - 1) for _ in range(3)}

    repository.write({f"{number}.yaml": writing.as_yaml({"top": value(4)}) for number in range(100)})

    status, out, err = repository.check(".", "--fix", "--mode", "strict")

    assert (status, "fixed" in err) == (1, True)
    assert not any(word in out for word in ("malformed-pod", "fault in gpu-warden", "unreadable"))
