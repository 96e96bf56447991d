"""The alert rules and the dashboard's queries, run by Prometheus's own promtool."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.chart import CHART

ALERTS = CHART / "monitoring" / "alerts.yaml"
DASHBOARD = CHART / "monitoring" / "dashboard.json"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}

pytestmark = pytest.mark.skipif(
    not (shutil.which("promtool") or os.environ.get("CI")), reason="promtool is not on PATH"
)

A, B = 'job="gpu-warden",instance="a"', 'job="gpu-warden",instance="b"'
SERVING = 'gpu_warden_certificate_expiry_timestamp_seconds{certificate="serving"}'
FAST = 'gpu_warden_review_duration_seconds_bucket{le="1.0"}'
REJECTIONS = 'apiserver_admission_webhook_rejection_count{name="%s",error_type="%s"}'
OURS = "guarded.enforce.gpu-warden.io"
CRASHES = 'gpu_warden_rule_crashes_total{rule="privileged"}'

# Half an hour, a sample a minute, in promtool's notation.
HEALTHY = {
    f"up{{{A}}}": "1x30",
    f"up{{{B}}}": "1x30",
    f"gpu_warden_ready{{{A}}}": "1x30",
    f"gpu_warden_ready{{{B}}}": "1x30",
    'gpu_warden_reviews_total{result="denied"}': "0+5x30",
    'gpu_warden_reviews_total{result="error"}': "3x30",
    FAST: "0+100x30",
    'gpu_warden_review_duration_seconds_bucket{le="2.5"}': "0+100x30",
    'gpu_warden_review_duration_seconds_bucket{le="+Inf"}': "0+100x30",
    SERVING: f"{30 * 86400}x30",
    "gpu_warden_certificate_sync_ok": "1x30",
    "gpu_warden_policy_load_ok": "1x30",
    "gpu_warden_cluster_view_age_seconds": "20x30",
    "gpu_warden_agent_trespassers": "0x30",
    "gpu_warden_agent_blind": "0x30",
    REJECTIONS % (OURS, "no_error"): "0+5x30",
    REJECTIONS % ("another.example.com", "calling_webhook_error"): "0+5x30",
}
# What differs from HEALTHY, and the one alert that fires at the end.
SCENARIOS = {
    "healthy": ({}, None),
    "a restart": ({f"gpu_warden_ready{{{A}}}": "1x27 0x2"}, None),
    "an old crash": ({CRASHES: "1x30"}, None),
    "none ready": ({f"gpu_warden_ready{{{each}}}": "0x30" for each in (A, B)}, "GpuWardenDown"),
    "none left": ({f"gpu_warden_ready{{{each}}}": "1x10 stale" for each in (A, B)}, "GpuWardenDown"),
    "one unready": ({f"gpu_warden_ready{{{A}}}": "0x30"}, "GpuWardenReplicaDown"),
    "one dead": ({f"up{{{A}}}": "0x30", f"gpu_warden_ready{{{A}}}": "1 stale"}, "GpuWardenReplicaDown"),
    "refused calls": ({REJECTIONS % (OURS, "calling_webhook_error"): "0+1x30"}, "GpuWardenUnreachable"),
    "skipped calls": (
        {'apiserver_admission_webhook_fail_open_count{name="everything.warn.gpu-warden.io"}': "0+1x30"},
        "GpuWardenUnreachable",
    ),
    "an error": ({'gpu_warden_reviews_total{result="error"}': "0x25 1x4"}, "GpuWardenReviewErrors"),
    "a first crash": ({CRASHES: "_x25 1x5"}, "GpuWardenRuleCrashed"),
    "another crash": ({CRASHES: "1x25 2x4"}, "GpuWardenRuleCrashed"),
    "slow": ({FAST: "0+90x30"}, "GpuWardenSlow"),
    "expiring": ({SERVING: f"{6 * 86400}x30"}, "GpuWardenCertificateExpiring"),
    "no sync": ({"gpu_warden_certificate_sync_ok": "0x30"}, "GpuWardenCertificateSyncFailing"),
    "bad policy": ({"gpu_warden_policy_load_ok": "1x20 0x9"}, "GpuWardenPolicyBroken"),
    "stale view": ({"gpu_warden_cluster_view_age_seconds": "0+60x30"}, "GpuWardenViewStale"),
    "a trespass": ({"gpu_warden_agent_trespassers": "0x25 1x4"}, "GpuWardenTrespass"),
    "a blind agent": ({"gpu_warden_agent_blind": "1x30"}, "GpuWardenAgentBlind"),
}


def promtool(folder, document, *command):
    (folder / "input.yaml").write_text(json.dumps(document))
    result = subprocess.run(
        ["promtool", *command, folder / "input.yaml"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("changes", "alert"), SCENARIOS.values(), ids=SCENARIOS)
def test_each_fault_fires_its_own_alert_and_no_other(tmp_path, changes, alert):
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    series = [{"series": name, "values": values} for name, values in (HEALTHY | changes).items()]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}

    promtool(tmp_path, {"rule_files": [str(ALERTS)], "tests": [test]}, "test", "rules")


def test_every_alert_has_a_scenario():
    assert {alert for _, alert in SCENARIOS.values() if alert} == set(RULES)


def test_the_dashboards_queries_are_valid(tmp_path):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    rules = [
        {"record": f"query{number}", "expr": query.replace("$__rate_interval", "5m")}
        for number, query in enumerate(queries)
    ]

    assert rules
    promtool(tmp_path, {"groups": [{"name": "dashboard", "rules": rules}]}, "check", "rules")


def test_the_dashboard_tells_nodes_apart_by_dcgms_old_and_new_label(tmp_path):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [
        each["expr"] for panel in panels for each in panel.get("targets", ()) if "DCGM" in each["expr"]
    ]
    series = [
        {"series": f'{re.search("DCGM[A-Z_]+", query)[0]}{{{label}="{node}",gpu="0"}}', "values": "1"}
        for query in queries
        for label in ("Hostname", "hostname")
        for node in "ab"
    ]
    lines = [{"expr": f"count({query})", "exp_samples": [{"labels": "{}", "value": 4}]} for query in queries]

    assert lines
    promtool(tmp_path, {"tests": [{"input_series": series, "promql_expr_test": lines}]}, "test", "rules")
