"""How time grows with size, and how quickly the offline commands start."""

import compileall
import contextlib
import io
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import yaml

import webhook
from tests.benchmarks import loads, pods
from tests.benchmarks.table import at_most
from tests.support.builders import pod
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import review
from webhook.admission.rules.rule import Facts
from webhook.cli.main import main
from webhook.model.policy.settings import Policy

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
    usual = [each["spec"]["containers"][0] | {"volumeMounts": []} for each in pods.with_an_index(3)]
    sent = pod(*(each | {"name": f"app-{number}"} for number, each in enumerate(usual * scale)))
    policy = Policy()
    return lambda: review(Request.creating(sent, "team"), policy, Facts())


def _config(folder, scale):
    path = folder / f"config-{scale}.txt"
    path.write_text(loads.deepstream_config(50 * scale, index=1))
    return path


def _remapping(folder, scale):
    return partial(_quietly, "remap", _config(folder, scale), "--gpus=1")


def _manifests(folder, scale):
    folder = folder / f"manifests-{scale}"
    folder.mkdir(exist_ok=True)
    for index, each in enumerate(pods.with_an_index(20 * scale)):
        (folder / f"{index}.yaml").write_text(yaml.safe_dump(each))
    return folder


def _checking(folder, scale):
    return partial(_quietly, "check", _manifests(folder, scale))


def _starting(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def rows(size, _loads):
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
