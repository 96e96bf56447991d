"""What the server answers, counts and logs for reviews, sound and malformed."""

import base64
import json

import jsonpatch
import pytest

from tests.support.serving import POLICY, Server, admission_review, gpu_pod
from webhook import __version__

PRIVILEGED = gpu_pod(securityContext={"privileged": True})
HALF_A_GPU = gpu_pod(resources={"limits": {"nvidia.com/gpu": "500m"}})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("serve")) as running:
        yield running


@pytest.mark.parametrize(
    "path", ["/mutate", "/mutate/", "/mutate/enforce?timeout=5s", "/mutate/strict", "/mutate/on"]
)
def test_a_repair_comes_back_as_a_patch(server, path):
    response = server.review(PRIVILEGED, path, uid="abc")

    spec = jsonpatch.apply_patch(PRIVILEGED, json.loads(base64.b64decode(response["patch"])))["spec"]

    assert (response["uid"], response["allowed"], response["patchType"]) == ("abc", True, "JSONPatch")
    assert not spec["containers"][0].get("securityContext", {}).get("privileged")
    assert spec["runtimeClassName"] == "nvidia"
    assert any("privileged" in warning for warning in response["warnings"])


def test_a_denial_has_a_status_and_no_patch(server):
    response = server.review(HALF_A_GPU)

    assert (response["allowed"], response["status"]["code"]) == (False, 403)
    assert "nvidia.com/gpu" in response["status"]["message"]
    assert "patch" not in response


def test_warn_mode_neither_denies_nor_patches(server):
    for pod in (HALF_A_GPU, PRIVILEGED):
        response = server.review(pod, "/mutate/warn")

        assert response["allowed"]
        assert response["warnings"]
        assert "patch" not in response


def test_validate_denies_what_mutate_would_repair(server):
    assert not server.review(PRIVILEGED, "/validate")["allowed"]


def test_a_large_review_gets_the_same_answer_as_a_small_one(server):
    assert server.review(PRIVILEGED, options={"padding": "x" * 200_000}) == server.review(PRIVILEGED)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "the body is empty"),
        (b"{", "not JSON"),
        (b"\xff\xfe{}", "not JSON"),
        (b"kind: Pod", "not JSON"),
        (b"[]", '"kind": "AdmissionReview"'),
        (json.dumps(gpu_pod()), '"kind": "AdmissionReview"'),
        (json.dumps(admission_review() | {"apiVersion": "admission.k8s.io/v1beta1"}), "admission.k8s.io/v1;"),
        (json.dumps(admission_review() | {"request": None}), '"request" object'),
        (json.dumps(admission_review(uid=7)), "uid"),
        (json.dumps(admission_review(object="pod")), "object"),
    ],
    ids=range(10),
)
def test_a_malformed_review_is_refused_with_its_cause(server, body, cause):
    answer = server.request("POST", "/mutate", body)

    assert answer.status == 400
    assert cause in answer.text
    assert server.review()["allowed"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 415),
        ({"Content-Type": "text/yaml"}, 415),
        ({"Content-Type": "Application/JSON; charset=utf-8"}, 200),
    ],
)
def test_the_content_type_must_be_json(server, headers, status):
    assert server.request("POST", "/mutate", json.dumps(admission_review()), headers).status == status


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/healthz", 200),
        ("GET", "/readyz", 200),
        ("GET", "/mutate", 405),
        ("POST", "/healthz", 405),
        ("GET", "/metrics", 404),
        ("POST", "/mutate/strict/more", 404),
        ("POST", "/", 404),
    ],
)
def test_other_routes(server, method, path, status):
    assert server.request(method, path).status == status


def test_the_metrics_port_takes_no_reviews(server):
    assert server.plain("/mutate").status == 404


def test_metrics_count_reviews_and_findings(server):
    def counts():
        return [
            server.metric("reviews_total", route="mutate", mode="enforce", result="denied"),
            server.metric("findings_total", severity="deny", mode="enforce"),
            server.metric("review_duration_seconds_bucket", route="mutate", le="+Inf"),
        ]

    before = counts()
    server.review(HALF_A_GPU, "/mutate/some-mode")

    assert counts() == [count + 1 for count in before]
    assert "some-mode" not in server.plain("/metrics").text
    assert server.metric("build_info", version=__version__) == 1
    expiry = server.pair.certificate.not_valid_after_utc.timestamp()
    assert server.metric("certificate_expiry_timestamp_seconds", certificate="serving") == expiry


def test_the_policys_exceptions_show_in_the_audit_annotations_and_metrics(tmp_path):
    policy = POLICY + (
        "severities: [{rule: privileged, severity: 'off'}]\n"
        "exemptions: [{name: no-class, namespaces: [team], rules: [runtime-class]}]\n"
    )
    with Server(tmp_path, policy=policy) as lenient:
        audit = lenient.review(PRIVILEGED)["auditAnnotations"]

        assert (audit["severities"], audit["exemptions"]) == ("privileged=off", "no-class")
        assert lenient.metric("severity_overrides_total", rule="privileged", severity="off") == 1
        assert lenient.metric("exemptions_total", exemption="no-class") == 1


def test_the_log_has_the_uid_and_no_env_value(server):
    env = [{"name": name, "value": "GPU-hunter2"} for name in ("TOKEN", "NVIDIA_VISIBLE_DEVICES")]
    server.request("POST", "/mutate", json.dumps(admission_review(gpu_pod(env="hunter2"))))
    with server.socket() as connection:
        connection.sendall(b"POST /mutate HTTP/1.1\r\nbad header hunter2\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    server.review(gpu_pod(env=env), uid="logged-uid")

    line = server.logged("logged-uid")

    assert (line["namespace"], line["name"], line["result"]) == ("team", "app", "patched")
    assert line["rules"]
    assert "hunter2" not in server.log_file.read_text()


@pytest.mark.parametrize("metadata", [7, {"generateName": [], "ownerReferences": [None, {"controller": 1}]}])
def test_malformed_metadata_is_still_answered_and_logged(server, metadata):
    uid = f"malformed-{type(metadata).__name__}"

    assert server.review(gpu_pod() | {"metadata": metadata}, uid=uid, name="")["uid"] == uid
    assert server.logged(uid)["name"] == ""


def test_a_log_line_stays_short(server):
    server.review(uid="long-name", name="n" * 50_000, namespace="n" * 50_000)

    assert len(json.dumps(server.logged("long-name"))) < 2048
