import json
from pathlib import Path

import pytest

from webhook.cli.main import main


@pytest.fixture
def check(tmp_path, capsys):
    """Checks one file. With no options, gives the results of `-o json` in place of the output."""

    def run(content, *options):
        path = tmp_path / "in.yaml"
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        status = main(["check", str(path), *(options or ("-o", "json"))])
        out, err = capsys.readouterr()
        return status, out if options else json.loads(out or "{}").get("results"), err

    return run


class Repository:
    """The current folder."""

    def __init__(self, capsys):
        self.capsys = capsys

    def write(self, files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)

    def check(self, *arguments):
        return main(["check", *arguments]), *self.capsys.readouterr()

    def results(self, *arguments):
        return json.loads(self.check(*arguments, "-o", "json")[1])["results"]

    def files_checked(self, *arguments):
        return [result["file"].removeprefix("./") for result in self.results(*arguments)]

    def denials(self, *arguments):
        return sorted(
            (result["file"].removeprefix("./"), each["line"], each["rule"])
            for result in self.results(*arguments)
            for each in result["findings"]
            if each["severity"] == "deny"
        )

    def fixed(self, content, *options):
        self.write({"in.yaml": content})
        self.check("in.yaml", "--fix", *options)
        after = Path("in.yaml").read_bytes()
        return after if isinstance(content, bytes) else after.decode()


@pytest.fixture
def repository(tmp_path, capsys, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return Repository(capsys)
