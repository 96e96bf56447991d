import re
from pathlib import Path

import pytest

from webhook.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_example_policy_loads(policy_from):
    example = re.search(
        r"```yaml\napiVersion: \S+\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.DOTALL
    )

    assert [each.name for each in policy_from(example[1]).exemptions] == ["tooling", "on-call"]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        found = page.parent / target if target else page

        assert found.exists(), target
        assert not anchor or anchor in anchors(found), anchor


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def mentions_of_pages():
    """Each file of the source, the chart and the tests, with the pages and anchors that it names."""
    for folder in ("webhook", "certs", "deploy", "tests"):
        for file in sorted((ROOT / folder).rglob("*.*")):
            if file.suffix not in (".py", ".yaml", ".json", ".tpl", ".txt", ".sh"):
                continue
            if found := re.findall(r"(?<![\w/])(docs/[\w-]+\.md)#?([\w-]*)", file.read_text()):
                name = file.relative_to(ROOT).as_posix()
                yield pytest.param(found, id=name)


@pytest.mark.parametrize("mentions", list(mentions_of_pages()))
def test_the_pages_that_a_file_names_exist(mentions):
    for page, anchor in mentions:
        assert (ROOT / page).exists(), page
        assert not anchor or anchor in anchors(ROOT / page), anchor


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
