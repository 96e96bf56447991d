"""Helm, given the generated schema, refuses exactly what the server refuses."""

import copy
import json
import re
import subprocess

import yaml

from webhook.admission.engine.catalog import GUARDS, RULES
from webhook.model.errors import UserError
from webhook.model.policy.load import API_VERSION, from_source
from webhook.model.policy.schema import values_schema
from webhook.model.text.source import Source
from webhook.tools.demo.tools import tool

RULE_IDS = [rule.id for rule in RULES]
SAMPLES = yaml.safe_load_all("""
inject: {runtimeClassName: kata, nodeSelector: {example.com/pool: a}, tolerateGpuTaint: false}
--- {inject: {tolerations: [{key: sku, operator: Equal, value: a, effect: NoExecute, tolerationSeconds: 5}]}}
--- {inject: {tolerations: [{operator: Exists, value: ""}]}}
--- {mig: {strategy: mixed, profiles: [nvidia.com/mig-1g.48gb+me]}}
--- {resources: [{name: example.com/a100, vendor: amd, unit: share}]}
--- {deviceClasses: [{name: gpu.example.com, vendor: other}]}
--- {isolation: {hostPaths: [/mnt/], trustKai: true, kaiSchedulers: [a], allocationWriters: [a]}}
--- {indices: {keys: [card], configFiles: [{image: app, paths: [/etc/app]}]}}
--- {initStep: {image: "step:1", imagePullPolicy: Never, imagePullSecrets: [a, {name: b}]}}
--- {fit: {autoscaler: auto, schedulers: [mine]}}
--- {fit: {pools: [{name: a, labels: {a: b}, allocatable: {cpu: 8},
  taints: [{key: a, value: b, effect: NoSchedule}]}]}}
--- {allowances: [{namespaces: [a-*], models: [T4, "*"]}]}
--- {severities: [{rule: privileged, severity: deny, namespaces: [a]}]}
--- {exemptions: [{name: a, preset: gpu-tooling, namespaces: [a], rules: [privileged]}]}
--- {exemptions: [{users: [a], namespaces: [a], serviceAccounts: [a]}, {groups: [a], expires: "2027-01-31"}]}
""")
WORDS = ["", "auto", "off", "Not valid!", "Exists", "Gi", "2027-02-30"]
VALUES = [*WORDS, None, True, False, 7, 1.5, [], ["a"], {}, {"a b": "c"}]


def variants(value):
    """The value with one thing in it replaced, deleted or added."""
    yield from VALUES
    if isinstance(value, dict):
        yield value | {"misspelt": None}
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            changed = copy.copy(value)
            for variant in variants(value[key]):
                changed[key] = variant
                yield copy.copy(changed)
            del changed[key]
            yield changed


POLICIES = [each for sample in SAMPLES for each in (sample, *variants(sample)) if isinstance(each, dict)]


def server_refuses(policy):
    try:
        from_source(Source("policy", json.dumps({"apiVersion": API_VERSION} | policy)), RULE_IDS, GUARDS)
    except UserError:
        return True
    return False


def test_helm_and_the_server_refuse_the_same_policies(tmp_path):
    # Each policy is in a list, since Helm drops a null from a mapping of values before it validates.
    schema = {"additionalProperties": {"items": values_schema(RULE_IDS)}}
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: many, version: 1.0.0}")
    (tmp_path / "values.schema.json").write_text(
        json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **schema})
    )
    (tmp_path / "values.yaml").write_text(json.dumps({f"case{n}": [each] for n, each in enumerate(POLICIES)}))

    helm = subprocess.run([tool("helm"), "template", tmp_path], capture_output=True, text=True, check=False)

    refused = {int(number) for number in re.findall(r"\bcase(\d+)", helm.stderr)}
    assert 200 < len(refused) < len(POLICIES) - 200
    assert [each for n, each in enumerate(POLICIES) if (n in refused) != server_refuses(each)] == []
