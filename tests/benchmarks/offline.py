"""How time grows with size, and how quickly the offline commands start."""

import compileall
import contextlib
import io
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import yaml

import webhook
from tests.benchmarks import mix
from tests.benchmarks.table import at_most
from tests.support.builders import pod
from webhook.cli.main import main
from webhook.engine.request import Request
from webhook.engine.review import review
from webhook.policy.settings import Policy
from webhook.rules.rule import Facts

# Ten times, and a fifth for noise.
_LINEAR = 12


def _milliseconds(actions, repeats):
    """The median of each, taken in turns."""

    def timed(action):
        started = time.perf_counter()
        action()
        return (time.perf_counter() - started) * 1000

    return [
        median(times)
        for times in zip(*([timed(each) for each in actions] for _ in range(repeats)), strict=True)
    ]


def _quietly(*arguments):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        assert main([str(each) for each in arguments]) == 0


def _reviewing(_, scale):
    rng = random.Random(3)
    usual = [mix.authored_pod("gpu", index, rng)["spec"]["containers"][0] for index in range(3)]
    sent = pod(*(each | {"name": f"{each['name']}-{copy}"} for copy in range(scale) for each in usual))
    policy = Policy()
    return lambda: review(Request.creating(sent, "team"), policy, Facts())


def _config(folder, scale):
    path = folder / f"config-{scale}.txt"
    path.write_text(
        "".join(
            f"[source{each}]\nenable=1\ngpu-id=1\nuri=rtsp://camera/{each}\n" for each in range(50 * scale)
        )
    )
    return path


def _remapping(folder, scale):
    return partial(_quietly, "remap", _config(folder, scale), "--gpus=1")


def _manifests(folder, scale):
    rng, folder = random.Random(4), folder / f"manifests-{scale}"
    folder.mkdir(exist_ok=True)
    for index in range(20 * scale):
        (folder / f"{index}.yaml").write_text(yaml.safe_dump(mix.authored_pod("gpu", index, rng)))
    return folder


def _checking(folder, scale):
    return partial(_quietly, "check", _manifests(folder, scale))


def _starting(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def rows(size):
    # pip compiles what it installs; uv and an editable checkout leave that undone.
    for package in (webhook, yaml):
        compileall.compile_dir(Path(package.__file__).parent, quiet=2)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for subject, prepare in (("Pod", _reviewing), ("config file", _remapping), ("folder", _checking)):
            large, usual = _milliseconds([prepare(folder, 10), prepare(folder, 1)], size.repeats)
            yield at_most(
                f"a {subject} ten times the size", f"{large:.2f} / {usual:.2f} ms", large / usual, _LINEAR
            )
        command = Path(sys.executable).with_name("gpu-warden")
        bare, *ours = _milliseconds(
            [
                _starting("-c", "import argparse, json, yaml"),
                _starting(command, "check", _manifests(folder, 1) / "0.yaml"),
                _starting(command, "remap", _config(folder, 1), "--gpus=1"),
            ],
            size.repeats,
        )
        for subject, cold in zip(("check", "remap"), ours, strict=True):
            yield at_most(f"`{subject}` from a cold start", f"{cold:.0f} / {bare:.0f} ms", cold / bare, 5)
