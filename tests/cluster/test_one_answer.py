"""The installed webhook, `check --nodes` and `audit` agree on every rule, whatever the kind, mode or size."""

import copy
import json

import pytest
import yaml

from tests.support.builders import workload
from tests.support.chart import Release
from tests.support.control_plane import ControlPlane
from tests.support.custom_kinds import crd, custom
from tests.support.one_answer import Said, answers
from tests.support.rule_examples import ALLOWANCE, CLUSTER, EXAMPLES, manifest_of
from webhook.admission.engine.catalog import RULES
from webhook.tools.demo.processes import wait_until

MODES = ("warn", "enforce", "strict")
TWIN = "one-answer-unlabelled"
PADDING = {"example.com/padding": "x" * 200_000}
CONFIG_MAP = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "settings"},
    "data": {"app.ini": "[source0]\ngpu-id=1\n", "GPU_ID": "3", "NVIDIA_IMEX_CHANNELS": "0"},
}
# Each rule's example in the docs, and some that need a volume or a ConfigMap.
CASES = {rule: example for rule, example, _ in EXAMPLES} | {
    "mounted-file": "volumeMounts: [{name: c, mountPath: /etc/app}], "
    "spec: {volumes: [{name: c, configMap: {name: settings}}]}",
    "marker-mount": "volumeMounts: [{name: all, mountPath: /var/run/nvidia-container-devices/all}], "
    "spec: {volumes: [{name: all, emptyDir: {}}]}",
    "steered": "",
    "borrowed-variables": "envFrom: [{configMapRef: {name: settings}}]",
}
UNDER_AN_ALLOWANCE = ("gpu-allowance", "steered")
KINDS = ("Pod", "Deployment", "Job", "Rollout")

# The intended differences, by case and kind.
AT_APPLY = {
    ("fork-fields", kind): "the API server drops these fields before any webhook sees them"
    for kind in KINDS[:3]
}
IN_AUDIT = AT_APPLY | {
    **{
        (case, kind): "Kubernetes itself will not store it"
        for case in ("gpu-quantity", "gpu-limit", "gpu-on-pod")
        for kind in KINDS[:3]
    },
    ("allocation-annotation", "Pod"): "on a stored Pod, the allocation is taken to be its scheduler's",
    ("node-name", "Pod"): "on a stored Pod, nodeName is taken to be its scheduler's",
    ("gpu-fit", "Pod"): "a stored Pod has passed its quota, so gpu-quota is silent",
}
AUDITED_BY_ITS_PODS = "Rollout"


def as_kind(example, kind):
    written = manifest_of(example)
    if written["kind"] == "Namespace":
        return written if kind == "Pod" else None
    count = written["spec"].get("replicas", 1)
    template = written["spec"].get("template", written)
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]}
    size = {"parallelism": count} if kind == "Job" else {"replicas": count}
    built = workload(template, "Job" if kind == "Job" else "Deployment", **size)
    built["spec"]["template"]["metadata"]["annotations"] = template["metadata"].get("annotations", {})
    return custom("argoproj.io/v1alpha1", kind, **built["spec"]) if kind == "Rollout" else built


def every_object(cases, mode):
    """By name: its case, and the manifest."""
    found = {}
    for case in cases:
        for kind in KINDS:
            for size, padding in (("small", {}), ("padded", PADDING)):
                if manifest := copy.deepcopy(as_kind(CASES[case], kind)):
                    metadata = manifest["metadata"]
                    metadata["name"] = f"{case}-{kind.lower()}-{size}-{mode}"
                    metadata["annotations"] = metadata.get("annotations", {}) | padding
                    found[metadata["name"]] = case, manifest
    return found


@pytest.fixture(scope="module")
def plane():
    """Its own, as the Namespaces that it stores cannot be removed."""
    with ControlPlane() as control_plane:
        control_plane.add_runtime_class("nvidia")
        yield control_plane


@pytest.fixture(scope="module")
def release(plane):
    with Release(plane) as installed:
        yield installed


@pytest.fixture(scope="module")
def cluster_file(plane, release, tmp_path_factory):
    """Starts a replica among the docs' nodes and quota, and gives the same cluster as a file."""
    node, runtime_class, quota = yaml.safe_load_all(CLUSTER)
    plane.api.create(crd(custom("argoproj.io/v1alpha1", "Rollout")))
    wait_until(lambda: plane.api.answers("/apis/argoproj.io/v1alpha1/rollouts"), "the custom kind")
    plane.set_nodes([node])
    objects = [plane.api.get(plane.api.path_of(each)) for each in (node, runtime_class)]
    for mode in (*MODES, None):
        namespace = plane.create_namespace(f"one-answer-{mode}" if mode else TWIN, mode)
        unplaced = (each | {"metadata": {"name": each["metadata"]["name"]}} for each in (quota, CONFIG_MAP))
        objects += [plane.api.create(each, namespace) for each in unplaced]
    file = tmp_path_factory.mktemp("cluster") / "cluster.json"
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    release.start_replica()
    release.wait_until_serving()
    return file


@pytest.fixture(scope="module")
def said(plane, release, cluster_file, tmp_path_factory):
    """By case, kind and the object's name."""
    found, policy = {}, ("--policy", release.policy_file)

    def ask(cases):
        for mode in MODES:
            objects, folder = every_object(cases, mode), tmp_path_factory.mktemp("objects") / mode
            manifests = {name: manifest for name, (_, manifest) in objects.items()}
            by_name = answers(
                plane, manifests, mode, f"one-answer-{mode}", TWIN, folder, cluster_file, *policy
            )
            found.update(
                {(case, each["kind"], name): by_name[name] for name, (case, each) in objects.items()}
            )

    ask([case for case in CASES if case not in UNDER_AN_ALLOWANCE])
    release.upgrade({"policy": ALLOWANCE})
    sound = as_kind("", "Pod")
    wait_until(lambda: plane.api.submit(sound, "one-answer-warn", dry_run=True).warnings, "the policy")
    ask(UNDER_AN_ALLOWANCE)
    return found


def assert_differ_only(intended, pairs):
    differing = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    assert {key: pair for key, pair in differing.items() if key[:2] not in intended} == {}
    assert {key[:2] for key in differing} == set(intended)


@pytest.mark.parametrize("rule", [each.id for each in RULES])
def test_every_rule_has_a_case_that_draws_it(said, rule):
    assert any(rule in each.whole_check.rules for (case, *_), each in said.items() if case == rule)


def test_apply_and_check_name_the_same_rules(said):
    assert_differ_only(AT_APPLY, {key: (each.at_apply, each.by_check) for key, each in said.items()})


def test_audit_and_check_name_the_same_rules(said):
    def expected(kind, each):
        """A workload with no Pod is listed only for more than routine repairs."""
        return each.whole_check if kind == "Pod" or each.by_check.rules else Said(False, frozenset())

    assert_differ_only(
        IN_AUDIT,
        {
            key: (each.by_audit, expected(key[1], each))
            for key, each in said.items()
            if key[1] != AUDITED_BY_ITS_PODS
        },
    )


def test_the_stored_pod_is_checks_object(said):
    pairs = {key: (each.stored, each.predicted) for key, each in said.items() if each.stored}

    assert len(pairs) > 3 * len(CASES)
    assert_differ_only([key for key in AT_APPLY if key[1] == "Pod"], pairs)


@pytest.mark.usefixtures("said")
def test_a_policy_that_raises_gpu_fit_denies_a_small_deployment(plane, release):
    too_large = as_kind(CASES["gpu-fit"], "Deployment")

    release.upgrade({"policy": {"severities": [{"rule": "gpu-fit", "severity": "deny"}]}})

    refusal = wait_until(
        lambda: plane.api.submit(too_large, "one-answer-enforce", dry_run=True).message, "it"
    )
    assert "[gpu-fit] no node can run this Pod" in refusal
