"""The finder's first step passes over nothing that it knows."""

import pytest

from webhook.analysis.commands import catalog
from webhook.analysis.indices import keys, telltales


@pytest.mark.parametrize("key", sorted({*keys.VISIBLE_LISTS, *keys.COUNTS, *catalog.BY_OWN_KEY}))
def test_each_key_is_noticed_however_it_is_spelt(key):
    spellings = (key.upper(), key.replace("_", "-"), key.title().replace("_", ""))

    assert all(telltales.found_in(spelling, "1") for spelling in spellings)


def test_each_flag_of_each_app_is_noticed():
    lines = [
        f"{program} -{flag.replace('_', '-')} 1"
        for app in catalog.APPS
        for program in app.programs
        for flag in app.naming
    ]

    assert [line for line in lines if not telltales.found_in("", line)] == []


def test_an_everyday_text_is_passed_over():
    assert not telltales.found_in("ARGS", "sed -i s/a/b/ pipeline.yaml; serve --http-port 80 --batch-size 4")
