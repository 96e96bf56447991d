"""`gpu-warden remap`."""

import pytest

from tests.support.indices.running import write_tree
from webhook.cli.main import main

MODELS = {"a/config.pbtxt": "instance_group { gpus: 7 }\n", "b/config.pbtxt": "instance_group { gpus: 6 }\n"}


@pytest.fixture
def remap(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(write_tree(tmp_path, MODELS))

    def run(*arguments):
        status = main(["remap", *arguments])
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    return run


def test_one_file_goes_to_standard_output_byte_for_byte(remap, tmp_path):
    write_tree(tmp_path, {"a.txt": b"[a]\r\n# caf\xe9\r\ngpu-id = 3"})

    assert remap("a.txt", "--gpus", "1") == (0, b"[a]\r\n# caf\xe9\r\ngpu-id = 0", "")


def test_several_files_share_one_map_and_keep_their_layout(remap, tmp_path):
    assert remap(*MODELS, "--gpus=2", "--out=out") == (0, b"", "")

    assert [(tmp_path / "out" / name).read_text()[-4] for name in MODELS] == ["1", "0"]


def test_diff(remap):
    _, out, _ = remap("a/config.pbtxt", "--gpus=1", "--diff")

    assert out.splitlines()[-2:] == [b"-instance_group { gpus: 7 }", b"+instance_group { gpus: 0 }"]


def test_a_files_name_stays_text_in_a_diff_and_a_warning(remap, tmp_path):
    write_tree(tmp_path, {"\x1b[2J.yaml": "gpu_id: 3\ndevice: 2\n"})

    _, out, err = remap("\x1b[2J.yaml", "--gpus=1", "--diff")

    assert out.startswith(b"--- \\x1b[2J.yaml")
    assert err.startswith("warning: \\x1b[2J.yaml:2")


def test_nothing_of_the_users_is_overwritten(remap, tmp_path):
    write_tree(tmp_path, {"out/b/config.pbtxt": "mine"})

    assert "is one of the inputs" in remap(*MODELS, "--gpus=2", "--out=.", "--force")[2]
    assert "exists and differs" in remap(*MODELS, "--gpus=2", "--out=out")[2]
    assert {name: (tmp_path / name).read_text() for name in MODELS} == MODELS
    assert not (tmp_path / "out/a").exists()
    assert remap(*MODELS, "--gpus=2", "--out=out", "--force")[0] == 0


def test_warnings_give_the_line_and_the_fix(remap, tmp_path):
    write_tree(tmp_path, {"a.txt": "[gie]\ngpu-id=7\ndevice=2\nconfig-file=a/config.pbtxt\n"})

    unsure, reference = remap("a.txt", "--gpus=1")[2].splitlines()

    assert unsure.startswith("warning: a.txt:3: device 2 may be a GPU index")
    assert unsure.endswith("add --index-key device")
    assert reference.endswith("a/config.pbtxt, whose indices must change too; add it")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.txt"], "cannot read missing.txt: No such file or directory"),
        (["a"], "a is a folder; name the files in it, as in a/*"),
        ([*MODELS], "several files cannot share standard output; add --out DIR or --diff"),
        (
            ["a/config.pbtxt", "--format=json"],
            "a/config.pbtxt: line 1 is not valid JSON: expected '{' or '['",
        ),
    ],
)
def test_bad_input(remap, arguments, message):
    assert remap(*arguments, "--gpus=1") == (2, b"", f"gpu-warden: {message}\n")
