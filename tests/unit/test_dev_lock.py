""".ci/lock.sh writes the lock that CI installs from."""

import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.chart import ROOT


def pins(path):
    return dict(re.findall(r"^(\S+)==(\S+)", (ROOT / path).read_text(), re.MULTILINE))


def test_every_development_tool_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pinned = pins(".ci/constraints.txt")

    for wanted in map(Requirement, project["optional-dependencies"]["dev"]):
        assert pinned[canonicalize_name(wanted.name)] in wanted.specifier


def test_ci_tests_the_versions_that_the_image_ships():
    assert pins("deploy/image/requirements.txt").items() <= pins(".ci/constraints.txt").items()
