from pathlib import Path

import pytest

from tests.support.builders import GPU, PRIVILEGED, gpu_pod, node, workload

SOUND = gpu_pod()
DENIED = gpu_pod(limits={"nvidia.com/GPU": "1"})
BROKEN = "apiVersion: v1\nkind: Pod\nspec:\n  containers: [\n"
TEMPLATE = "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Release.Name }}\n"
PATCH = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: w}\nspec: {replicas: 1}\n"
MIXED = {
    "pod.yaml": SOUND,
    "chart/Chart.yaml": "apiVersion: v2\nname: c\nversion: 0.1.0\n",
    "chart/templates/service.yaml": TEMPLATE,
    "prod/kustomization.yaml": "kind: Kustomization\npatches: [{path: few/one.yaml}]\n",
    "prod/few/one.yaml": PATCH,
    "ansible/service.yaml": TEMPLATE,
    "scale-patch.yaml": PATCH,
    "bench.yaml": "kind: vllm-bench\nimage: example.com/bench:1\n",
    "tsconfig.json": '{"a": 1, // a comment\n}',
    "vocabulary.json": '{"<<": 1, "kind": 2, "metadata": 3}',
    "model.json": b"\x89PNG\0\0\xff",
}


def rules_by_file(results):
    return {each["file"]: [f["rule"] for f in each["findings"] if f["severity"] != "fix"] for each in results}


@pytest.mark.parametrize("paths", [["."], list(MIXED)], ids=["folder", "list"])
def test_what_is_no_manifest_is_passed_over_and_counted(repository, paths):
    repository.write(MIXED)

    status, out, err = repository.check(*paths)

    assert (status, err) == (0, "")
    assert out.splitlines()[1:] == [
        "1 admitted, 0 denied",
        "passed over 1 chart template, 2 kustomize files, 2 other templates or patches, "
        "5 files that are no manifests",
    ]


@pytest.mark.parametrize(
    "broken",
    [
        BROKEN,
        PATCH,
        "kind: Pod\nspec: {containers: [{name: a}]}\n",
        "apiVersion: v1\nKind: Pod\nmetadata: {name: p}\n",
        "apiVersion:\u00a0v1\nkind:\u00a0Pod\n",
        '{"apiVersion": "v1", "kind": "Pod" "spec": {}}',
        'apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - args: ["{{ quoted }}"]\n   name: a\n',
    ],
)
def test_a_broken_manifest_exits_2_and_hides_no_other(repository, broken):
    repository.write({"deep/pod.yml": SOUND, "bad.yaml": broken})

    status, out, err = repository.check(".")

    assert (status, out.splitlines()[-1]) == (2, "1 admitted, 0 denied, 1 unreadable")
    assert err.startswith("./bad.yaml:")


def test_a_lone_file_gets_its_diagnosis_unless_it_is_taken_as_a_folder(repository):
    repository.write(MIXED)

    assert (
        "service.yaml:4: this line has an unrendered" in repository.check("chart/templates/service.yaml")[2]
    )
    assert repository.check("chart/templates/service.yaml", "--as-folder")[0] == 0
    assert repository.check("prod/few/one.yaml", "--as-folder")[1].endswith("passed over 1 kustomize file\n")


def test_a_list_may_hold_any_file_but_no_missing_one(repository):
    repository.write({"pod.txt": SOUND, "README.md": f"Try:\n```\n{BROKEN}```\n"})

    assert repository.files_checked("pod.txt", "README.md") == ["pod.txt"]
    assert repository.check("pod.txt", "README.md")[0] == 0
    assert repository.check("pod.txt", "gone.yaml")[0] == 2


@pytest.mark.parametrize("amount", ["{{ gpus }}", '"{{ gpus }}"', "${GPUS}"])
def test_a_template_that_asks_for_a_gpu_is_not_passed_in_silence(repository, amount):
    limits = f"    resources:\n      limits:\n        nvidia.com/gpu: {amount}\n"
    repository.write({"job.yaml": f"apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - name: a\n{limits}"})

    ((finding,),) = (result["findings"] for result in repository.results("."))

    assert (finding["rule"], finding["line"]) == ("unchecked", 8)


def test_a_pod_beside_a_definition_keeps_its_line(repository):
    definition = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec: {group: é}\n"
    pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - resources: {limits: {nvidia.com/GPU: 1}}\n"
    repository.write({"all.yaml": f"{definition}---\n{pod}"})

    assert repository.results(".")[0]["findings"][0]["line"] == 9
    assert repository.check(".", "--fix")[0] == 0
    assert Path("all.yaml").read_text("utf-8") == f"{definition}---\n{pod.replace('GPU', 'gpu')}"


def test_gitignore_is_honoured_as_git_reads_it(repository):
    names = [
        "a.yaml",
        "build/b.yaml",
        "app/c.gen.yaml",
        "app/keep.gen.yaml",
        "app/d.yaml",
        "d.yaml",
        "e.yaml",
    ]
    repository.write(dict.fromkeys(names, SOUND))
    repository.write(
        {
            ".gitignore": "build/\r\n*.gen.yaml\r\n!\r\n",
            "app/.gitignore": "!keep.gen.yaml\n/d.yaml\n",
            ".git/info/exclude": "e.yaml\n",
        }
    )

    assert repository.files_checked(".") == ["a.yaml", "d.yaml", "app/keep.gen.yaml"]
    assert repository.files_checked("app") == ["app/keep.gen.yaml"]
    assert repository.files_checked("build") == ["build/b.yaml"]


@pytest.mark.parametrize("glob", ["old", "old/", "k8s/old/*", "./k8s/old", "*/old/*", "**/b.yaml", "b.*"])
def test_exclude(repository, glob):
    repository.write({"k8s/a.yaml": SOUND, "k8s/old/b.yaml": BROKEN})

    for paths in (["."], ["k8s"], ["k8s/a.yaml", "k8s/old/b.yaml"]):
        assert repository.check(*paths, "--exclude", glob)[:2][0] == 0
        assert repository.files_checked(*paths, "--exclude", glob) == ["k8s/a.yaml"]


def test_links_are_followed_to_files_once_and_never_in_circles(repository):
    repository.write({"a.yaml": SOUND})
    Path("b.yaml").symlink_to("a.yaml")
    Path("dangling.yaml").symlink_to("nowhere")
    Path("circle").symlink_to(".")

    assert repository.files_checked(".") == ["a.yaml"]


def test_a_folder_with_nothing_to_read_is_no_pass(repository):
    assert repository.check(".")[0] == 2


def test_settings_come_from_the_repository_and_flags_outrank_them(repository, monkeypatch):
    settings = "mode: warn\nfailOn: warn\nexclude: [/k8s/old]\nnodes: ci/nodes.json\n"
    repository.write({".gpu-warden.yaml": settings, "ci/nodes.json": node()})
    repository.write({"k8s/old/b.yaml": BROKEN, "k8s/a.yaml": gpu_pod(limits={"nvidia.com/gpu": "4"})})
    monkeypatch.chdir("k8s")

    status, out, _ = repository.check(".")

    assert (status, "warn  [gpu-fit]" in out) == (1, True)
    assert repository.check(".", "--fail-on", "deny")[0] == 0


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        (
            "render: true\n",
            ':1: "render" is not a setting; use charts, exclude, failOn, mode, namespace, policy, nodes',
        ),
        ("\nmode: strikt\n", ':2: mode cannot be "strikt"; write warn or enforce or strict'),
        ("exclude: tests\n", ":1: exclude is not a list of patterns"),
        ("- a\n", ":1: these are no settings"),
    ],
)
def test_a_wrong_setting_is_named(repository, settings, error):
    repository.write({".gpu-warden.yaml": settings, "a.yaml": SOUND})

    status, _, err = repository.check(".")

    assert (status, error in err) == (2, True)


def in_namespace(raw, name):
    return raw | {"metadata": raw["metadata"] | {"namespace": name}}


def namespace(name, label):
    metadata = {"name": name, "labels": {"gpu-warden.io/mode": label}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("kube-system", "the webhook never sees kube-system"),
        ("free", 'gpu-warden is off in the namespace "free"'),
    ],
)
def test_a_namespace_that_is_not_checked_has_no_findings(repository, name, reason):
    pod = in_namespace(gpu_pod(securityContext=PRIVILEGED), name)
    repository.write({"all.json": [namespace("free", "off"), pod]})

    (result,) = repository.results("all.json", "--mode", "strict")

    assert (result["findings"], result["object"], result["skipped"]) == ([], pod, reason)
    assert f"Pod p: not checked, since {reason}\n" in repository.check("all.json")[1]


def test_a_labelled_namespace_has_its_own_mode_unless_told_otherwise(repository):
    repository.write({"ns.yaml": namespace("team", "warn"), "app/p.yaml": in_namespace(DENIED, "team")})

    assert repository.check(".")[0] == 0
    assert repository.check("app", "--nodes", "ns.yaml")[0] == 0
    assert repository.check(".", "--mode", "enforce")[0] == 1


def test_nodes_in_a_repository_count_for_their_own_folder_and_named_ones_for_all(repository):
    large = gpu_pod(limits={"nvidia.com/gpu": "4"})
    repository.write({"test/node.yaml": node(), "test/p.yaml": large, "app/p.yaml": large})

    assert rules_by_file(repository.results(".")) == {"./app/p.yaml": [], "./test/p.yaml": ["gpu-fit"]}
    assert rules_by_file(repository.results("app", "test/node.yaml")) == {"app/p.yaml": ["gpu-fit"]}


def test_the_nearest_config_map_of_a_name_counts(repository):
    reader = gpu_pod(envFrom=[{"configMapRef": {"name": "c"}}])
    for folder, index in (("a", "3"), ("b", "0")):
        config = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "c"},
            "data": {"GPU_ID": index},
        }
        repository.write({f"{folder}/config.yaml": config, f"{folder}/pod.yaml": reader})

    found = ["gpu-indices" in str(result["findings"]) for result in repository.results(".")]

    assert found == [True, False]


def test_a_workload_is_no_nodes_file(repository):
    repository.write({"a.yaml": SOUND, "w.yaml": workload(gpu_pod(limits=GPU))})

    assert "w.yaml: it holds no Node" in repository.check("a.yaml", "--nodes", "w.yaml")[2]


def test_a_quota_needs_no_nodes(repository):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}}
    quota["spec"] = {"hard": {"requests.nvidia.com/gpu": "1"}}
    repository.write({"q.yaml": quota, "w.yaml": workload(SOUND, replicas=2)})

    for arguments in (["w.yaml", "q.yaml"], ["w.yaml", "--nodes", "q.yaml"]):
        assert rules_by_file(repository.results(*arguments)) == {"w.yaml": ["gpu-quota"]}
