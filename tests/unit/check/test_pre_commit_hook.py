import os
import shutil
import subprocess
import sys
from pathlib import Path

HOOKS = Path(__file__).parents[3] / ".pre-commit-hooks.yaml"
POD = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - resources: {limits: {nvidia.com/GPU: 1}}\n"


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


def test_pre_commit_runs_the_hook_from_a_clone(repository, tmp_path_factory, monkeypatch):
    hooks = tmp_path_factory.mktemp("hooks")
    shutil.copy(HOOKS, hooks)
    for step in (["init"], ["add", "."], ["commit", "-m", "Add the hook"]):
        git("-C", hooks, *step)
    # `language: system` takes the installed command, in place of a new environment from the network.
    hook = {"id": "gpu-warden", "language": "system", "args": ["--fix"]}
    source = {"repo": str(hooks), "rev": git("-C", hooks, "rev-parse", "HEAD").strip(), "hooks": [hook]}
    repository.write({".pre-commit-config.yaml": {"repos": [source]}, "pod.yaml": POD})
    repository.write({"c/Chart.yaml": "name: c\n", "c/templates/t.yaml": "kind: {{ .Values.kind }}\n"})
    git("init")
    git("add", ".")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(*options):
        return subprocess.run([sys.executable, "-m", "pre_commit", "run", *options], check=False).returncode

    assert run("--all-files") == 1
    assert Path("pod.yaml").read_text() == POD.replace("GPU", "gpu")
    assert run("--files", "c/templates/t.yaml") == 0
