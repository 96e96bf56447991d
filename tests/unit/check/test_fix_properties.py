"""Set FIX_SEEDS for a longer run."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from tests.support.faulty_manifests import faulty_file
from webhook.tools.check.reader import read_manifests


def amounts_as_text(objects):
    return re.sub(r'(nvidia.com/[\w.-]+": )(\d+)', r'\1"\2"', json.dumps(objects, sort_keys=True))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FIX_SEEDS", "60"))))
def test_fix_mends_every_fault_once_and_touches_nothing_else(repository, seed):
    file = faulty_file(random.Random(seed))

    fixed = repository.fixed(file.text.encode(file.encoding))

    text = fixed.decode(file.encoding)
    assert amounts_as_text([each.raw for each in read_manifests("in.yaml")]) == amounts_as_text(file.meant)
    assert repository.check("in.yaml", "--fix", "--fail-on", "warn")[::2] == (0, "")
    assert Path("in.yaml").read_bytes() == fixed
    assert re.findall("^\ufeff|# note.*", text) == re.findall("^\ufeff|# note.*", file.text)
    assert set(re.findall("\r?\n", text)) == set(re.findall("\r?\n", file.text))
    if file.words:
        remaining = iter(text.splitlines())
        unnamed = [line for line in file.text.splitlines() if not any(word in line for word in file.words)]
        # When the first key of a list item goes, the next one takes its dash.
        assert all(
            any(kept in (line, re.sub(r"  (?=\S)", "- ", line, count=1)) for kept in remaining)
            for line in unnamed
            if line and not line.lstrip().startswith("#")
        )
