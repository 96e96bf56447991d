"""From Pods as their authors write them to what an API server sends."""

import json
from typing import NamedTuple

TEAM = "team"


class Load(NamedTuple):
    name: str
    pods: list


def read(path):
    """One Pod on each line, as JSON: alone, or under the key `pod`."""
    records = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    pods = [each.get("pod", each) for each in records]
    if not pods or not all(each["spec"]["containers"] for each in pods):
        raise ValueError("it holds no Pods")
    return Load(path.name, pods)


def _named(value, keys):
    """The names under these keys, at any depth."""
    if isinstance(value, dict):
        yield from (value[key]["name"] for key in keys if "name" in (value.get(key) or ()))
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _named(each, keys)


def furnish(plane, namespace, pods):
    """Creates what the Pods refer to. Each ConfigMap holds an app's config that is right as it is."""
    specs = [each["spec"] for each in pods]
    for name in {spec.get("serviceAccountName") or spec.get("serviceAccount") or "default" for spec in specs}:
        plane.api.submit(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}, namespace
        )
    for name in set(_named(specs, ("configMap", "configMapRef", "configMapKeyRef"))):
        data = {"app.txt": deepstream_config(sources=8, index=0)}
        config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
        plane.api.submit(config, namespace)
    for name in {"nvidia", *filter(None, (spec.get("runtimeClassName") for spec in specs))}:
        plane.add_runtime_class(name)


def deepstream_config(sources, index):
    return "".join(
        f"[source{each}]\nenable=1\ngpu-id={index}\nuri=rtsp://camera/{each}\n" for each in range(sources)
    )


def reviews(plane, pods):
    """One for each Pod that the API server accepts, with the defaults that it fills in."""
    plane.create_namespace(TEAM)
    furnish(plane, TEAM, pods)
    made = []
    for index, each in enumerate(pods):
        if (response := plane.api.submit(renamed(each, index), TEAM, dry_run=True)).ok:
            for late in ("uid", "creationTimestamp", "generation"):
                response.body["metadata"].pop(late, None)
            made.append(review_of(response.body | {"status": {}}, f"{index}-@"))
    return made


def renamed(pod, number):
    metadata = {key: value for key, value in pod["metadata"].items() if key != "namespace"}
    return {**pod, "metadata": metadata | {"name": f"pod-{number}"}}


def review_of(sent, uid):
    kind, resource = (
        {"group": "", "version": "v1", "kind": "Pod"},
        {"group": "", "version": "v1", "resource": "pods"},
    )
    request = {
        "uid": uid,
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "name": sent["metadata"]["name"],
        "namespace": TEAM,
        "operation": "CREATE",
        "userInfo": {
            "username": "system:serviceaccount:team:launcher",
            "groups": ["system:serviceaccounts", "system:authenticated"],
        },
        "object": sent,
        "oldObject": None,
        "dryRun": False,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1", "fieldManager": "launcher"},
    }
    return {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}
