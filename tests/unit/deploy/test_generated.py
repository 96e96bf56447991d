"""The chart follows the Python tables."""

import re

import pytest
import yaml

from deploy import generate
from tests.support.chart import ROOT, render
from webhook.model.gpu.vendors import VENDORS, Unit, Vendor
from webhook.model.pod.kinds import CUSTOM_WORKLOADS

STALE = "stale: run `python -m deploy.generate`"


@pytest.mark.parametrize(
    ("file", "written"), [(generate.TABLES, generate.tables), (generate.SCHEMA, generate.schema)]
)
def test_a_generated_file_is_current(file, written):
    assert file.read_text() == written(), STALE


def test_the_plain_manifest_is_the_charts():
    text = (ROOT / "deploy" / "manifests" / "gpu-warden.yaml").read_text()

    def key(each):
        return each["kind"], each["metadata"]["name"]

    assert sorted(filter(None, yaml.safe_load_all(text)), key=key) == sorted(render(), key=key), STALE


def test_a_new_vendor_is_one_table_entry(monkeypatch):
    vendor = Vendor("acme", {"acme.io/card": Unit.DEVICES}, {"acme.io/slice-*": Unit.DEVICES})
    asked = ["acme.io/card", "acme.io/Card", "acme-io/card", "acme.io/slice-2", "acme.io/nic"]
    before = generate.gpu_name_pattern()

    monkeypatch.setattr(generate, "VENDORS", (*VENDORS, vendor))

    assert [name for name in asked if re.search(before, name)] == []
    assert [name for name in asked if re.search(generate.gpu_name_pattern(), name)] == asked[:-1]


def test_the_docs_list_the_custom_kinds():
    page = (ROOT / "docs" / "install.md").read_text()

    for group in {kind.group for kind in CUSTOM_WORKLOADS}:
        resources = [kind.resource for kind in CUSTOM_WORKLOADS if kind.group == group]
        assert f"| `{group}` | {', '.join(resources)} |" in page
