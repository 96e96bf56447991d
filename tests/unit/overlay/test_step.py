"""The init step, run as admission wrote it, over real files."""

import base64
import os

import pytest

from tests.support.indices.running import LISTED, Admission, Node, app, pod, write_tree

CLAIM = {"data": {"persistentVolumeClaim": {"claimName": "data"}}}


def ini(index, more=""):
    return f"[primary-gie]\ngpu-id={index}\npassword=hunter2\n{more}"


def triton(index):
    return f"instance_group [{{ gpus: [{index}] }}]\n"


@pytest.fixture
def on_claim(tmp_path):
    def prepare(contents, listed, gpus=1, **fields):
        claim = write_tree(tmp_path / "claim", contents)
        manifest = pod(app(gpus, mounts={"/data/": "data"}, **fields), volumes=CLAIM, listed=listed)
        return Node(tmp_path, Admission(manifest).pod, claims={"data": claim})

    return prepare


def test_a_projected_volume_is_copied_whole_with_its_modes(tmp_path):
    items = [
        {"key": "main", "path": "conf/a.txt", "mode": 0o440},
        {"key": "run", "path": "run", "mode": 0o755},
    ]
    sources = [{"configMap": {"name": "config", "items": items}}, {"secret": {"name": "secret"}}]
    objects = {"config": {"main": ini(3), "run": "true", "unused": ini(9)}, "secret": {"b.txt": ini(0)}}
    manifest = pod(
        app(mounts={"/etc/app": "config"}), volumes={"config": {"projected": {"sources": sources}}}
    )
    node = Node(tmp_path, Admission(manifest, {"config": objects["config"]}).pod, objects)

    assert node.start() is None

    folder = node.path("/etc/app")
    modes = {str(p.relative_to(folder)): p.lstat().st_mode for p in folder.rglob("*") if not p.is_dir()}
    assert modes == {"conf/a.txt": 0o100440, "run": 0o100755, "b.txt": 0o100644}
    assert node.read("/etc/app/conf/a.txt") == ini(0)
    assert node.log == "/etc/app/conf/a.txt:2: gpu-id 3 -> 0\n"


def test_a_sub_path_of_binary_data_is_patched(tmp_path):
    data = ini(3).encode("utf-16")
    config_map = {"binaryData": {"main": base64.b64encode(data).decode()}}
    container = app(mounts={"/opt/a.txt": {"name": "config", "subPath": "main"}})
    manifest = pod(container, volumes={"config": {"configMap": {"name": "config"}}})
    node = Node(tmp_path, Admission(manifest, {"config": config_map}).pod, {"config": {"main": data}})

    assert node.start() is None
    assert node.path("/opt/a.txt").read_bytes() == ini(0).encode("utf-16")


def test_a_listed_secret_is_patched_and_never_shown(tmp_path):
    manifest = pod(app(mounts={"/s": "s"}), volumes={"s": {"secret": {"secretName": "s"}}}, listed="/s/a.txt")
    node = Node(tmp_path, Admission(manifest).pod, {"s": {"a.txt": ini(2), "key": "hunter2"}})

    assert node.start() is None
    assert (node.read("/s/a.txt"), node.read("/s/key")) == (ini(0), "hunter2")
    assert "hunter2" not in node.log


def test_image_files_of_one_name_share_one_map_and_survive_a_restart(tmp_path):
    image = write_tree(tmp_path / "image", {"m/a/config.pbtxt": triton(7), "m/$(b)/config.pbtxt": triton(6)})
    (image / "m/a/config.pbtxt").chmod(0o464)
    manifest = pod(app(2), listed="/m/a/config.pbtxt,/m/$(b)/config.pbtxt")
    node = Node(tmp_path, Admission(manifest).pod, image=image)

    assert (node.start(), node.start()) == (None, None)
    assert (node.read("/m/a/config.pbtxt"), node.read("/m/$(b)/config.pbtxt")) == (triton(1), triton(0))
    assert node.path("/m/a/config.pbtxt").stat().st_mode & 0o777 == 0o464


@pytest.mark.parametrize(
    ("gpus", "env", "given", "expected"),
    [
        (2, {}, 1, 1),
        (2, {"GPU_ID": "5"}, 5, 0),
        (2, {"GPU_ID": "5"}, 3, 1),
        (2, {"GPU_ID": "1"}, 7, 0),
        (1, {"GPU_ID": "5"}, 3, 0),
        (2, {"CUDA_VISIBLE_DEVICES": "6,7"}, 1, 1),
        (2, {"CUDA_VISIBLE_DEVICES": "1"}, 1, 0),
    ],
)
def test_an_index_that_only_the_step_sees_gets_a_free_gpu(on_claim, gpus, env, given, expected):
    node = on_claim({"a.txt": ini(given)}, "/data/a.txt", gpus, env=env)

    assert node.start() is None
    assert node.read("/data/a.txt") == ini(expected)


def test_with_no_gpu_free_the_step_fails_and_writes_nothing(on_claim):
    node = on_claim({"a.txt": ini(6)}, "/data/a.txt", 2, args=["--gpu-ids=4,5"])

    assert node.start().startswith(
        "/data/a.txt: no GPU is free for index 6: indices 4,5 take all 2; ask for more"
    )
    assert not node.path("/data/a.txt").exists()


def test_an_unlisted_reference_fails_with_the_annotation_to_write(on_claim):
    contents = {
        "app/a.txt": ini(1, "config-file=../gie/b.yml\n[tracker]\nenable=0\nconfig-file=/opt/off.txt\n"),
        "gie/b.yml": "gie:\n  gpu-id: 0\n  config-file-path: c.txt\n  cfg-file-path: missing.txt\n",
        "gie/c.txt": ini(1, "config-file=../app/a.txt\n"),
    }

    node = on_claim(contents, "/data/app/a.txt")
    message = node.start()

    assert "\\n" not in node.log
    assert message.splitlines()[-1] in node.log
    assert message.splitlines() == [
        "/data/gie/b.yml refers to /data/gie/c.txt, whose GPU indices must change too",
        "Write this annotation on the Pod:",
        f'{LISTED}: "/data/app/a.txt,/data/gie/c.txt"',
    ]


@pytest.mark.parametrize(("index", "fails"), [(1, True), (0, False)])
def test_a_reference_into_the_image_must_be_listed_once_the_pipeline_moves(on_claim, index, fails):
    node = on_claim({"a.txt": ini(index, "config-file=/opt/b.txt\n")}, "/data/a.txt")

    assert (node.start() is not None) == fails
    assert "/data/a.txt refers to /opt/b.txt" in node.log


def test_links_are_followed_as_the_app_would(on_claim, tmp_path):
    node = on_claim({"v2/a.txt": ini(1, "config-file=b.txt\n"), "v2/b.txt": ini(1)}, "/data/a.txt")
    (tmp_path / "claim/a.txt").symlink_to("/data/current/a.txt")
    (tmp_path / "claim/current").symlink_to("v2")

    assert node.start().endswith('"/data/a.txt,/data/v2/b.txt"')


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file or directory; correct gpu-warden.io/config-files"),
        (lambda path: path.mkdir(), "it is a folder or a device, not a file"),
        (os.mkfifo, "it is a folder or a device, not a file"),
        (lambda path: path.symlink_to("/opt/a.json"), "it is a link to /opt/a.json, outside its volume"),
        (lambda path: path.symlink_to(path.name), "Too many levels of symbolic links"),
        (lambda path: path.write_text('{"hunter2": '), "line 1 is not valid JSON"),
    ],
)
def test_a_bad_listed_file_is_the_termination_message(on_claim, tmp_path, make, cause):
    node = on_claim({"other": ""}, "/data/a.json")
    make(tmp_path / "claim/a.json")

    assert node.start().startswith(f"/data/a.json: {cause}")
    assert "hunter2" not in node.log
