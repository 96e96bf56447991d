"""Each rule has an example in docs/rules.md, and that example draws it."""

import json

import pytest

from tests.support.rule_examples import ALLOWANCE, CLUSTER, EXAMPLES, manifest_of
from webhook.admission.engine.catalog import RULES
from webhook.cli.main import main


@pytest.fixture
def rules_drawn(tmp_path, capsys):
    def check(example, mode, settings=None):
        manifest, cluster = tmp_path / "example.json", tmp_path / "cluster.yaml"
        manifest.write_text(json.dumps(manifest_of(example)))
        cluster.write_text(CLUSTER)
        policy = tmp_path / "policy.json"
        policy.write_text(json.dumps({"apiVersion": "gpu-warden.io/v1", **(settings or {})}))
        main(
            [
                "check",
                str(manifest),
                f"--nodes={cluster}",
                f"--policy={policy}",
                f"--mode={mode}",
                "-o",
                "json",
            ]
        )
        (result,) = json.loads(capsys.readouterr().out)["results"]
        return {finding["rule"] for finding in result["findings"]}

    return check


def test_every_rule_has_one_example():
    assert sorted(rule for rule, _, _ in EXAMPLES) == sorted(rule.id for rule in RULES)


@pytest.mark.parametrize(("rule", "example", "mode"), EXAMPLES, ids=[rule for rule, _, _ in EXAMPLES])
def test_the_example_draws_its_rule(rules_drawn, rule, example, mode):
    assert rule in rules_drawn(example, mode, ALLOWANCE if rule == "gpu-allowance" else None)


def test_the_pod_that_the_examples_change_is_sound(rules_drawn):
    assert rules_drawn("", "enforce") == {"runtime-class", "node-selector", "tolerations"}
