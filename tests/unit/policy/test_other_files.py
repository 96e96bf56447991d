"""A policy inside the chart's values or the installed ConfigMap."""

import json

import pytest

from tests.support.chart import CHART
from webhook.admission.engine.catalog import load_policy, policy_in
from webhook.model.errors import UserError
from webhook.model.policy.settings import Policy
from webhook.model.text.source import Source

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\ndata:\n  policy.yaml: |\n    apiVersion: gpu-warden.io/v1\n"
AS_JSON = {
    "kind": "ConfigMap",
    "data": {"policy.yaml": "apiVersion: gpu-warden.io/v1\nmig: {strategy: none}"},
}


@pytest.mark.parametrize(
    "text",
    [
        "replicas: 3\npolicy:\n  mig: {strategy: none}",
        "gpu-warden:\n  policy: {mig: {strategy: none}}",
        f"kind: Service\n---\n{CONFIG_MAP}    mig: {{strategy: none}}",
        json.dumps({"kind": "List", "items": [{"kind": "ConfigMap", "data": {"ca.crt": ""}}, AS_JSON]}),
    ],
)
def test_the_policy_is_found(text):
    assert policy_in(Source("f", text)) == Policy(mig_strategy="none")


def test_the_charts_own_values_are_the_default_policy():
    assert load_policy(str(CHART / "values.yaml")) == policy_in(Source("f", "policy:")) == Policy()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("replicas: 3\npolicy:\n  mig:\n    strategy: mixd", 'f:4: mig.strategy cannot be "mixd"'),
        (f"{CONFIG_MAP}    injct: {{}}", "f:6: injct is not a setting"),
        (json.dumps(AS_JSON).replace("none", "mixd"), "f[policy.yaml]:2: mig.strategy cannot be"),
        ("replicas: 3\npolicy: strict", "f:2: policy is not a mapping"),
        ("polcy: {}", 'apiVersion is missing; write "apiVersion: gpu-warden.io/v1", or "policy: {}"'),
        ("apiVersion: gpu-warden.io/v1\npolicy: {}", "f:2: policy is not a setting"),
        ("apiVersion: v1\nkind: ConfigMap\ndata: {a: b}", "this ConfigMap has no policy.yaml"),
        (f"{CONFIG_MAP}---\n{CONFIG_MAP}", "2 ConfigMaps here have a policy.yaml"),
        ("[policy]", "apiVersion is missing"),
    ],
)
def test_a_mistake_names_its_line(text, error):
    with pytest.raises(UserError) as raised:
        policy_in(Source("f", text))

    assert error in str(raised.value)
