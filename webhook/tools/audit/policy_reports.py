"""An audit in the format of the Kubernetes Policy Working Group."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from webhook.model.pod.finding import Severity
from webhook.model.pod.model import Json
from webhook.model.text.writing import as_yaml
from webhook.tools.audit.scan import Audited, Owner, Scan

_NAME = "gpu-warden"
_RESULTS = {Severity.DENY: "fail", Severity.FIX: "warn", Severity.WARN: "warn"}
# `kubectl apply` copies the object into an annotation, and an object's annotations may take 256 KiB.
_MOST_BYTES = 200_000


def _results(owner: Owner, workload: Audited) -> list[Json]:
    def result(outcome: str, **details: str) -> Json:
        resource = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name}
        return {
            "source": _NAME,
            "policy": workload.mode.value,
            "result": outcome,
            **details,
            "resources": [resource | {"namespace": owner.namespace, "uid": owner.uid}],
        }

    told = [each for each in workload.findings.values() if not each.routine]
    results = [result(_RESULTS[each.severity], rule=each.rule, message=each.message) for each in told]
    return results or [result("pass")]


def _parts(results: Iterable[Json]) -> Iterator[list[Json]]:
    part: list[Json] = []
    size = 0
    for result in results:
        length = len(json.dumps(result))
        if part and size + length > _MOST_BYTES:
            yield part
            part, size = [], 0
        part.append(result)
        size += length
    yield part


def _report(namespace: str, number: int, results: list[Json]) -> Json:
    tally = Counter(each["result"] for each in results)
    return {
        "apiVersion": "wgpolicyk8s.io/v1alpha2",
        "kind": "PolicyReport",
        "metadata": {
            "name": _NAME if number == 1 else f"{_NAME}-{number}",
            "namespace": namespace,
            "labels": {"app.kubernetes.io/managed-by": _NAME},
        },
        "summary": {word: tally[word] for word in ("pass", "fail", "warn", "error", "skip")},
        "results": results,
    }


def print_all(scan: Scan) -> None:
    """One report for each namespace, and more where one would be too large to apply."""
    reports = []
    for namespace, group in groupby(scan.in_order(), key=lambda item: item[0].namespace):
        results = (each for owner, workload in group for each in _results(owner, workload))
        reports += [_report(namespace, number, part) for number, part in enumerate(_parts(results), 1)]
    print(*map(as_yaml, reports), sep="---\n", end="")
