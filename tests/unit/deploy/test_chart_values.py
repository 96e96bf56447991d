"""What the chart renders from its values, and what it refuses."""

import re
import shutil
import string
import subprocess

import pytest
import yaml

from deploy.generate import gpu_name_pattern
from tests.support.chart import CHART, ROOT, helm_template, render
from webhook import __version__
from webhook.model.gpu import mig, names
from webhook.tools.demo.tools import tool

MANIFESTS = ROOT / "deploy" / "manifests"
PEM = "-----BEGIN CERTIFICATE-----\n"


def of_kind(objects, kind):
    return [each for each in objects if each["kind"].endswith(kind)]


def entries(objects):
    return [entry for each in of_kind(objects, "WebhookConfiguration") for entry in each["webhooks"]]


def container_of(objects):
    return of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]


def policy_of(objects):
    return yaml.safe_load(of_kind(objects, "ConfigMap")[0]["data"]["policy.yaml"])


def test_kustomize_gives_the_image_to_the_init_step_too(tmp_path):
    file = shutil.copytree(MANIFESTS, tmp_path / "manifests") / "kustomization.yaml"
    file.write_text(file.read_text().replace("newName: localhost/", "newName: localhost:32000/"))

    output = subprocess.check_output([tool("kubectl"), "kustomize", file.parent], text=True)

    objects = list(yaml.safe_load_all(output))
    assert container_of(objects)["image"] == f"localhost:32000/gpu-warden:{__version__}"
    assert policy_of(objects)["initStep"]["image"] == container_of(objects)["image"]


def test_the_chart_has_the_packages_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert chart["version"] == chart["appVersion"] == __version__


def test_the_init_step_follows_the_image_unless_the_policy_says_otherwise():
    digest = "sha256:" + "a" * 64
    image = {"repository": "r.example/w", "digest": digest, "pullPolicy": "Always", "pullSecrets": ["key"]}

    following = policy_of(render({"image": image, "policy": {"inject": {"runtimeClassName": ""}}}))
    own = policy_of(
        render({"image": image, "policy": {"initStep": {"image": "w:1", "imagePullSecrets": []}}})
    )

    assert following == {
        "apiVersion": "gpu-warden.io/v1",
        "inject": {"runtimeClassName": ""},
        "initStep": {
            "image": f"r.example/w@{digest}",
            "imagePullPolicy": "Always",
            "imagePullSecrets": ["key"],
        },
    }
    assert own["initStep"] == {"image": "w:1", "imagePullPolicy": "Always", "imagePullSecrets": []}


@pytest.mark.parametrize("release", ["gpu-warden", "zebra", "z" * 53, "1"])
def test_any_release_runs_before_hami(release):
    objects = render(name=release)

    assert of_kind(objects, "MutatingWebhookConfiguration")[0]["metadata"]["name"] < "hami-webhook"
    assert max(len(each["metadata"]["name"]) for each in objects) <= 63


def test_the_conditions_know_every_name_that_is_one_slip_from_a_gpus():
    pattern = gpu_name_pattern()
    typed = {
        name[:at] + slip + name[at + dropped :]
        for name in (*names.KNOWN, "nvidia/gpu", "nvidia.com/mig-1g.5gb", "amd.com/spx_nps1")
        for at in range(len(name))
        for dropped, slips in ((0, "x-._/"), (1, ["", *string.ascii_letters]), (2, [name[at : at + 2][::-1]]))
        for slip in slips
    }

    judged = [
        name
        for name in typed
        if names.lookup(name) or names.near_miss(name) or mig.attempted_profile(name) is not None
    ]

    assert len(judged) > 5000
    assert [name for name in judged if not re.search(pattern, name)] == []


def test_fail_closed_can_be_turned_off():
    objects = render({"webhooks": {"failClosed": False}})

    assert {entry["failurePolicy"] for entry in entries(objects)} == {"Ignore"}


@pytest.mark.parametrize("issuer", [{}, {"name": "company", "kind": "ClusterIssuer"}])
def test_cert_manager_issues_the_mounted_secret_and_injects_its_ca(issuer):
    objects = render({"tls": {"source": "cert-manager", "issuerRef": issuer}})

    serving = of_kind(objects, "Certificate")[0]
    volumes = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["volumes"]
    assert {"name": "tls", "secret": {"secretName": serving["spec"]["secretName"]}} in volumes
    assert serving["spec"]["dnsNames"] == ["gpu-warden.gpu-warden.svc"]
    assert serving["spec"]["issuerRef"] == (issuer or {"name": "gpu-warden"})
    assert len(of_kind(objects, "Issuer")) == (0 if issuer else 2)
    for configuration in of_kind(objects, "WebhookConfiguration"):
        source = configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
        assert source == f"gpu-warden/{serving['metadata']['name']}"


@pytest.mark.parametrize(
    "tls", [{"source": "cert-manager"}, {"source": "secret", "secretName": "own", "caBundle": PEM}]
)
def test_anothers_certificate_cannot_be_written_to(tls):
    rules = [rule for role in of_kind(render({"tls": tls}), "Role") for rule in role["rules"]]

    assert [rule["resources"] for rule in rules if set(rule["verbs"]) - {"get", "list", "watch"}] == [
        ["events"]
    ]
    assert not [rule for rule in rules if "secrets" in rule["resources"]]


def test_monitoring_objects_hold_the_shipped_files():
    enabled = {"enabled": True, "labels": {"release": "prometheus"}}

    objects = render(
        {"monitoring": dict.fromkeys(("serviceMonitor", "prometheusRule", "dashboard"), enabled)}
    )

    (monitor,), (rule,) = of_kind(objects, "ServiceMonitor"), of_kind(objects, "PrometheusRule")
    (dashboard,) = (each for each in objects if each["metadata"]["name"] == "gpu-warden-dashboard")
    service_labels = of_kind(objects, "Service")[0]["metadata"]["labels"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service_labels.items()
    assert service_labels[monitor["spec"]["jobLabel"]] == "gpu-warden"
    assert rule["spec"] == yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert dashboard["data"]["gpu-warden.json"] == (CHART / "monitoring/dashboard.json").read_text()
    assert {each["metadata"]["labels"]["release"] for each in (monitor, rule, dashboard)} == {"prometheus"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"policy": {"exemption": []}}, "exemption"),
        ({"policy": {"inject": {"runtimeClasName": "x"}}}, "runtimeClasName"),
        ({"policy": {"severities": [{"rule": "privilegd", "severity": "deny"}]}}, "severities"),
        ({"policy": {"resources": ["example.com/card"]}}, "resources"),
        ({"image": {"repository": "localhost:32000/gpu-warden:1"}}, "in image.tag"),
        ({"tls": {"source": "secret", "caBundle": PEM}}, "tls.secretName must name"),
        ({"tls": {"source": "secret", "secretName": "own"}}, "--set-file tls.caBundle"),
        ({"tls": {"source": "secret", "secretName": "own", "caBundle": PEM + "PRIVATE KEY"}}, "private key"),
        ({"tls": {"secretName": "own"}}, "tls.source=secret"),
        ({"tls": {"issuerRef": {"name": "company"}}}, "tls.source=cert-manager"),
        ({"tls": {"clientAuth": {"names": ["api"]}}}, "set tls.clientAuth.caConfigMap"),
        ({"configMaps": {"namespaces": ["video"]}}, "set both or neither"),
        ({"configMaps": {"read": "namespaces"}}, "set both or neither"),
        ({"probe": {"enabled": True}}, "set probe.nodeSelector"),
        ({"port": 8080}, "metricsPort"),
        ({"webhooks": {"extraWorkloads": [{"apiGroups": ["*"], "resources": ["*"]}]}}, "extraWorkloads"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, named):
    result = helm_template(values)

    assert result.returncode != 0
    assert named in result.stderr


@pytest.mark.parametrize(("isolation", "waits"), [({}, False), ({"allocationWriters": []}, True)])
def test_an_allocation_waits_in_strict_only_once_its_writers_are_listed(isolation, waits):
    conditions = {
        entry["name"]: entry["matchConditions"][0]["expression"]
        for entry in entries(render({"policy": {"isolation": isolation}}))
        if entry["failurePolicy"] == "Fail"
    }

    assert ("hami.io/" in conditions["guarded.strict.gpu-warden.io"]) is waits
