import os
import subprocess
import sys

import pytest

from webhook.cli.main import main


def run(*arguments, **streams):
    command = [sys.executable, "-m", "webhook", *arguments]
    return subprocess.run(command, **{"stderr": subprocess.PIPE, **streams}, text=True, check=False)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_gives_one_line():
    with open("/dev/full", "w") as full:
        result = run("rules", stdout=full)

    assert result.returncode == 2
    assert result.stderr == "gpu-warden: cannot write the output: No space left on device\n"


def test_a_closed_pipe_gives_one_line(closed_pipe):
    result = run("rules", "-o", "json", stdout=closed_pipe)

    assert (result.returncode, result.stderr) == (2, "gpu-warden: cannot write the output: Broken pipe\n")
    assert run("rules", stdout=closed_pipe, stderr=closed_pipe).returncode == 2


def test_an_error_that_quotes_a_file_stays_one_line(tmp_path, capsys):
    policy = tmp_path / "policy.yaml"
    policy.write_text('apiVersion: gpu-warden.io/v1\n"\\e[2J\\n::error::x": 1')

    assert main(["check", "--policy", str(policy), str(policy)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert r"\x1b[2J\n::error::x is not a setting" in line


def test_check_loads_no_library_of_another_command(tmp_path):
    (tmp_path / "pod.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    script = "import sys; from webhook.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script, "check", tmp_path], text=True).split()

    assert "yaml" in loaded
    assert not {"pydantic", "aiohttp", "kubernetes", "rich", "cryptography"} & set(loaded)
