import re
from pathlib import Path

import pytest

from webhook.admission.engine.catalog import RULES
from webhook.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_rule_has_a_row_in_the_docs():
    first_cells = re.findall(r"^\| (.*?) \|", "".join(page.read_text() for page in PAGES), re.MULTILINE)

    assert [rule.id for rule in RULES if not any(f"`{rule.id}`" in cell for cell in first_cells)] == []


def test_the_example_policy_loads(policy_from):
    example = re.search(
        r"```yaml\napiVersion: \S+\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.DOTALL
    )

    assert [each.name for each in policy_from(example[1]).exemptions] == ["tooling", "on-call"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        found = page.parent / target if target else page

        assert found.exists(), target
        assert not anchor or anchor in anchors(found), anchor


def test_the_readme_shows_what_check_prints(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    shown = re.search(r"gpu-warden (check .*?)\n```\s+```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL)

    main(shown[1].split())

    assert capsys.readouterr().out.split() == shown[2].split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(
        r"(?<![\w/.-])((?:tests|webhook|deploy(?!/gpu-warden)|\.ci)/[\w/.-]*\w)", page.read_text()
    )

    assert [path for path in named if not (ROOT / path).exists()] == []
