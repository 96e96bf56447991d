"""Puts the same objects to the installed webhook, to `check` and to `audit`, and collects what each says."""

import io
import json
import re
from collections import defaultdict
from contextlib import redirect_stdout
from typing import NamedTuple

from webhook.cli.main import main
from webhook.model.pod.annotations import CHANGES, NOTABLE, WARNED

_RULE = re.compile(r"^(?:admission webhook \S+ denied the request: )?\[([a-z-]+)\]", re.MULTILINE)


class Said(NamedTuple):
    is_denied: bool
    rules: frozenset


class Answers(NamedTuple):
    at_apply: Said
    by_check: Said
    """Without the routine repairs, which nobody is told of."""
    whole_check: Said
    by_audit: Said | None
    """None where Kubernetes itself will not store the object."""
    stored: dict | None
    """The admitted Pod, and `check`'s object with Kubernetes' defaults."""
    predicted: dict | None


def _run(*arguments):
    with redirect_stdout(io.StringIO()) as output:
        main([*map(str, arguments)])
    return json.loads(output.getvalue())


def _at_apply(response):
    denials = _RULE.findall(response.message)
    return Said(bool(denials), frozenset(denials + _RULE.findall("\n".join(response.warnings))))


def _comparable(pod):
    """Without what differs between any two Pods, and without the mark, which only /validate needs."""
    annotations = dict(pod["metadata"].get("annotations", {}))
    for key, mark in ((CHANGES, ""), (NOTABLE, WARNED)):
        if annotations.get(key) == mark:
            del annotations[key]
    spec = json.loads(re.sub(r"kube-api-access-\w{5}", "kube-api-access", json.dumps(pod["spec"])))
    # Kubernetes adds its own before ours at apply, and after them to check's object.
    containers = [*spec["containers"], *spec.get("initContainers", ())]
    for holder, key in [(spec, "tolerations"), (spec, "volumes"), *((c, "volumeMounts") for c in containers)]:
        holder[key] = sorted(holder.get(key, ()), key=lambda each: json.dumps(each, sort_keys=True))
    return {"annotations": annotations, "spec": spec}


def answers(plane, manifests, mode, namespace, twin, folder, cluster_file, *policy):
    """By name. `namespace` has the mode's label, and `twin` has the same objects in it and no label."""
    folder.mkdir()
    for name, manifest in manifests.items():
        (folder / f"{name}.json").write_text(json.dumps(manifest))
    check = [
        "check",
        *sorted(folder.iterdir()),
        "--nodes",
        cluster_file,
        "--mode",
        mode,
        "-n",
        namespace,
        *policy,
    ]
    results = {each["name"]: each for each in _run(*check, "-o", "json")["results"]}
    told = defaultdict(set)
    for each in _run(*check, "-o", "sarif")["runs"][0]["results"]:
        file = each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        told[file.rpartition("/")[2].removesuffix(".json")].add(each["ruleId"])

    stored = {name: plane.api.submit(manifest, twin) for name, manifest in manifests.items()}
    audited = {}
    for scope in [twin, *(name for name, each in manifests.items() if each["kind"] == "Namespace")]:
        flags = ["-n", scope, "--mode", mode, "-o", "json", "--kubeconfig", plane.kubeconfig, *policy]
        audited |= {each["name"]: each for each in _run("audit", *flags)["workloads"]}
    for response in stored.values():
        if response.ok:
            plane.api.delete(plane.api.path_of(response.body))

    def said(entry):
        return Said(
            not entry.get("allowed", True), frozenset(each["rule"] for each in entry.get("findings", ()))
        )

    found = {}
    for name, manifest in manifests.items():
        response, checked = plane.api.submit(manifest, namespace, dry_run=True), said(results.get(name, {}))
        pods = [None, None]
        if response.ok and manifest["kind"] == "Pod":
            predicted = plane.api.submit(results[name]["object"], twin, dry_run=True).json()
            pods = map(_comparable, (response.body, predicted))
        found[name] = Answers(
            _at_apply(response),
            checked._replace(rules=frozenset(told[name])),
            checked,
            said(audited.get(name, {})) if stored[name].ok else None,
            *pods,
        )
    return found
