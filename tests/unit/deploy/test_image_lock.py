"""The image's lock files follow pyproject.toml. deploy/image/lock.sh writes them."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.chart import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.mark.parametrize(
    ("file", "wanted"),
    [
        ("requirements.txt", PROJECT["project"]["dependencies"]),
        ("build-requirements.txt", PROJECT["build-system"]["requires"]),
    ],
)
def test_each_dependency_but_the_sandboxs_is_pinned_by_hash(file, wanted):
    text = (ROOT / "deploy" / "image" / file).read_text()
    pinned = dict(re.findall(r"^(\S+)==(\S+) .*\\\n +--hash=sha256:", text, re.MULTILINE))

    assert "://" not in text
    assert "py-rattler" not in pinned
    for requirement in map(Requirement, wanted):
        if requirement.name != "py-rattler":
            assert pinned[requirement.name] in requirement.specifier
