import errno
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.builders import gpu_pod

HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: app\n"
ONE_GPU = "    resources: {limits: {nvidia.com/gpu: 1}}\n"
PRIVILEGED = "    securityContext:\n      privileged: true\n"
MISSPELT = HEAD + ONE_GPU.replace("gpu", "GPU")
CONFIG = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data:
  app.ini: |
    # 3 streams
    [source0]
    gpu-id=3
"""
READER = HEAD + ONE_GPU + PRIVILEGED + "    volumeMounts: [{name: v, mountPath: /c}]\n"
VOLUME = "  volumes: [{name: v, configMap: {name: c}}]\n"
FORK = """\
    extendedResourceRequests: [card]
  extendedResources:
  - name: card  # the only one
    resources: {limits: {nvidia.com/gpu: 2}}
    affinity:
      required: [{key: nvidia.com/gpu-memory, operator: Gt, values: ["8000"]}]
"""
TODAY = """\
    resources:
      limits:
        nvidia.com/gpu: 2
  # the only one
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: nvidia.com/gpu.memory
            operator: Gt
            values:
            - "8000"
"""
TWO_FOR_VLLM = '    command: [vllm, serve, m, -tp, "2"]\n' + ONE_GPU.replace("1", "2")
SHM = """\
    volumeMounts:
    - name: shm
      mountPath: /dev/shm
  volumes:
  - name: shm
    emptyDir:
      medium: Memory
"""
WRITTEN = {
    "limit": (
        "    resources:\n      requests:\n        nvidia.com/gpu: '1'",
        "    resources:\n      requests:\n        nvidia.com/gpu: '1'\n"
        '      limits:\n        nvidia.com/gpu: "1"',
    ),
    "empty limits": (
        "    resources: {limits: {}, requests: {nvidia.com/gpu: 1}}\n",
        "    resources: {limits: {nvidia.com/gpu: 1}, requests: {nvidia.com/gpu: 1}}\n",
    ),
    "unit": (
        "    resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 4Gi}}\n",
        "    resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 4096}}\n",
    ),
    "comment": (PRIVILEGED.replace("true", "true  # why?") + ONE_GPU, "    # why?\n" + ONE_GPU),
    "folded": (
        ONE_GPU + "    args:\n    - >-\n      run --batch 3\n      --gpu-id 3\n    - 'it''s 3'\n",
        ONE_GPU + "    args:\n    - >-\n      run --batch 3\n      --gpu-id 0\n    - 'it''s 3'\n",
    ),
    "unused anchor": (PRIVILEGED + ONE_GPU.replace("{l", "&r {l"), ONE_GPU.replace("{l", "&r {l")),
    "first key": (
        "  - securityContext: {privileged: true}  # why?\n" + ONE_GPU,
        "  - # why?\n" + ONE_GPU,
    ),
    "fork": (FORK, TODAY),
    "shared memory": (TWO_FOR_VLLM, TWO_FOR_VLLM + SHM),
}


@pytest.mark.parametrize(("before", "after"), WRITTEN.values(), ids=WRITTEN)
def test_what_is_written(repository, before, after):
    assert repository.fixed(HEAD + before) == HEAD + after


LEFT = {
    "sound": ONE_GPU,
    "fraction": "    resources: {requests: {nvidia.com/gpu: 0.5}}\n",
    "unequal": "    resources: {requests: {nvidia.com/gpu: 2}, limits: {nvidia.com/gpu: 1}}\n"
    "    args: [--gpu-id=1]\n",
    "both spellings": "    resources: {limits: {nvidia.com/GPU: 2, nvidia.com/gpu: 1}}\n",
    "no such profile": "    resources: {limits: {nvidia.com/mig-1g.11gb: 1}}\n",
    "another vendor": "    image: rocm/pytorch\n    resources: {limits: {gpu: 1}}\n",
    "short flags": "    args: [–rf]\n",
    "privileged with no GPU": PRIVILEGED,
    "privileged with a use": PRIVILEGED
    + ONE_GPU
    + "    args: [--gpu-id=3]\n    volumeMounts: [{name: d, mountPath: /dev/snd}]\n"
    + "  volumes: [{name: d, hostPath: {path: /dev/snd}}]\n",
    "alias": ONE_GPU + "    securityContext: &s {privileged: true}\n  - {name: b, securityContext: *s}\n",
    "merge": "    <<: {resources: {requests: {nvidia.com/gpu: 1}}}\n",
    "repeated key": ONE_GPU + PRIVILEGED + PRIVILEGED,
    "indices behind an alias": ONE_GPU + PRIVILEGED + "    args: &a [--gpu-id=3]\n  - {name: b, args: *a}\n",
    "fork attribute with no label": FORK.replace("gpu-memory", "gpu-ecc"),
    "broken beyond its dashes": "    args:\n    – a\n   x: [\n",
}


@pytest.mark.parametrize("text", LEFT.values(), ids=LEFT)
def test_where_there_is_a_doubt_the_file_is_left(repository, text):
    assert repository.fixed(HEAD + text) == HEAD + text


def test_json_with_an_escaped_emoji_is_fixed(repository):
    text = json.dumps(gpu_pod(limits={"nvidia.com/GPU": "1"}, args=["\U0001f680"]), indent="\t")

    assert repository.fixed(text) == text.replace("GPU", "gpu")


def test_a_fix_that_is_blocked_does_not_hold_up_another(repository):
    blocked = HEAD + LEFT["alias"] + "  - name: c\n"

    assert repository.fixed(blocked + PRIVILEGED + ONE_GPU) == blocked + ONE_GPU


def test_warn_mode_writes_what_enforce_would_repair(repository):
    assert repository.fixed(HEAD + PRIVILEGED + ONE_GPU, "--mode", "warn") == HEAD + ONE_GPU


def test_a_config_map_in_another_file_is_fixed_with_its_readers(repository):
    repository.write({"c.yaml": CONFIG, "a.yaml": READER + VOLUME, "b.yaml": READER + VOLUME})

    assert repository.check(".", "--fix", "--fail-on", "warn")[0] == 0
    assert Path("c.yaml").read_text() == CONFIG.replace("id=3", "id=0")
    assert Path("b.yaml").read_text() == READER.replace(PRIVILEGED, "") + VOLUME


@pytest.mark.parametrize("other", ["", ONE_GPU.replace("1", "4")], ids=["no GPU", "four GPUs"])
def test_a_config_map_that_different_grants_share_is_left_and_so_is_privileged(repository, other):
    text = (
        f"{CONFIG}---\n{READER}  - name: b\n{other}    volumeMounts: [{{name: v, mountPath: /c}}]\n{VOLUME}"
    )

    assert repository.fixed(text) == text


PASTED = """\
# “Quick start” – from\u00a0a blog
apiVersion:\u00a0v1
kind: Pod
metadata:
\u00a0\u00a0name: p
\u00a0\u00a0annotations: {note: "say: “hi”, 5\u00a0km – far"}
spec:
\u00a0 containers:
\u00a0 –\u00a0name: app
\u00a0 \u00a0 command: [“/bin/sh”, ‘-c’]
\u00a0 \u00a0 args:
\u00a0 \u00a0 – |
\u00a0 \u00a0 \u00a0 echo “a”
\u00a0 \u00a0 \u00a0 serve –port 80
\u00a0 \u00a0 resources:
\u00a0 \u00a0 \u00a0 limits:
\u00a0 \u00a0 \u00a0 \u00a0 nvidia.com/GPU: “1″
"""
TYPED = """\
# “Quick start” – from\u00a0a blog
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {note: "say: “hi”, 5\u00a0km – far"}
spec:
  containers:
  - name: app
    command: ["/bin/sh", '-c']
    args:
    - |
      echo “a”
      serve --port 80
    resources:
      limits:
        nvidia.com/gpu: "1"
"""


@pytest.mark.parametrize("path", ["in.yaml", "."])
def test_a_manifest_from_a_web_page_is_mended_in_one_pass(repository, path):
    repository.write({"in.yaml": PASTED})

    assert repository.check(path, "--fix", "--fail-on", "warn")[0] == 0
    assert Path("in.yaml").read_text("utf-8") == TYPED


def test_mending_goes_on_after_a_block_and_inside_the_margin_of_a_long_quote(repository):
    text = HEAD + '    args:\n    - |\n      \u00a0a\n    - "b\n      c"\n    - "d"\n'

    assert repository.fixed(text.replace("      c", "\u00a0" * 6 + "c").replace('"d"', "“d”")) == text


def test_where_every_space_was_replaced_every_one_is_put_back(repository):
    text = HEAD + '    args: ["a b", c d]\n'

    assert repository.fixed(text.replace(" ", "\u00a0")) == text


@pytest.mark.parametrize(("encoding", "newline"), [("cp1252", "\r\n"), ("utf-32", "\n"), ("utf-8", "\r")])
def test_encoding_and_line_ends_stay(repository, encoding, newline):
    before, after = (f"# café\n{HEAD}{text}\n".replace("\n", newline) for text in WRITTEN["limit"])

    assert repository.fixed(before.encode(encoding)) == after.encode(encoding)


def test_files_that_were_joined_keep_their_marks_and_line_ends(repository):
    first, second = (f"\ufeff{HEAD}{text}" for text in (ONE_GPU, PRIVILEGED + ONE_GPU))
    joined = first + "---\n" + second.replace("\n", "\r\n")

    assert repository.fixed(joined) == joined.replace(PRIVILEGED.replace("\n", "\r\n"), "")


def test_the_file_is_replaced_through_its_link_and_keeps_its_mode(repository):
    repository.write({"real/p.yaml": MISSPELT})
    real, link = Path("real/p.yaml"), Path("link.yaml")
    real.chmod(0o640)
    link.symlink_to(real)

    status, _, err = repository.check("link.yaml", "--fix")

    assert (status, err) == (0, "fixed 1 finding in 1 file: 1 gpu-name\n")
    assert (link.is_symlink(), real.stat().st_mode & 0o777, real.read_text()) == (True, 0o640, HEAD + ONE_GPU)
    assert os.listdir("real") == ["p.yaml"]


def test_a_full_disk_changes_no_file(repository, monkeypatch):
    repository.write({"k/a.yaml": MISSPELT, "k/b.yaml": MISSPELT})
    calls = []

    def fsync(descriptor):
        calls.append(descriptor)
        if len(calls) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    status, _, err = repository.check("k", "--fix")

    assert (status, "b.yaml: No space left on device, so no file was fixed" in err) == (2, True)
    assert [path.read_text() for path in Path("k").iterdir()] == [MISSPELT] * 2


DATA = """\
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData:
  password: “open sesame”
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: c
data:
  price: 5\u00a0€\u00a0
  lead: \u00a0x
  containers: ‘many’
---
apiVersion: example.com/v1
kind: Greeting
spec: {text: “hello”}
"""


def test_data_is_never_changed_even_beside_a_pod_that_is(repository):
    assert repository.fixed(DATA) == DATA
    assert repository.fixed(f"{DATA}---\n{PASTED}") == f"{DATA}---\n{TYPED}"


def test_around_data_only_the_syntax_is_mended(repository):
    pasted = DATA.replace("\n  ", "\n\u00a0\u00a0").replace("name: c", "name:\u00a0c")

    assert repository.fixed(pasted) == DATA


def test_a_file_that_was_not_touched_has_had_nothing_removed(repository):
    repository.write({"p.yaml": HEAD + "    securityContext: {privileged: true}\n" + ONE_GPU})

    messages = [each["message"] for each in repository.results("p.yaml")[0]["findings"]]

    assert 'gpu-warden will remove "privileged: true"' in messages[0]
    assert not any("removed" in each for each in messages)


def test_sigterm_waits_until_no_temporary_file_is_left(repository, monkeypatch):
    repository.write({"a.yaml": MISSPELT, "b.yaml": MISSPELT})
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    seen = []
    before = signal.signal(signal.SIGTERM, lambda *_: seen.append(sorted(os.listdir())))

    try:
        repository.check("a.yaml", "b.yaml", "--fix")
    finally:
        signal.signal(signal.SIGTERM, before)

    assert seen == [[".git", "a.yaml", "b.yaml"]] * 2
    assert Path("b.yaml").read_text() == HEAD + ONE_GPU


def test_a_read_only_file_is_named_and_the_others_are_fixed(repository):
    repository.write({"a.yaml": MISSPELT, "b.yaml": MISSPELT})
    Path("a.yaml").chmod(0o444)

    status, _, err = repository.check("a.yaml", "b.yaml", "--fix")

    assert (status, "a.yaml: it is read-only" in err) == (2, True)
    assert [Path(name).read_text() for name in ("a.yaml", "b.yaml")] == [MISSPELT, HEAD + ONE_GPU]


@pytest.mark.parametrize("text", [PASTED, PASTED.replace("\n", "\r\n"), "\ufeff" + MISSPELT.rstrip()])
def test_the_diff_writes_nothing_and_applies_as_fix_would(repository, text):
    repository.write({"k/p.yaml": text})

    status, diff, _ = repository.check("k", "--diff")

    assert (status, Path("k/p.yaml").read_bytes()) == (1, text.encode())
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "apply", "-p0", "--whitespace=nowarn"], input=diff.encode(), check=True)
    assert Path("k/p.yaml").read_bytes() == repository.fixed(text.encode())
    assert repository.check("k", "--diff") == (0, "", "--fix would change nothing\n")


def test_stdin_cannot_be_fixed(repository):
    assert repository.check("-", "--fix")[::2] == (
        2,
        "gpu-warden: --fix cannot write to stdin; name the files, or use --diff\n",
    )
