"""The health of the installed gpu-warden."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cryptography import x509

from webhook.analysis.fit.phrases import counted
from webhook.kube.client import ApiError, Client
from webhook.kube.installation import Installation, webhook_entries
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import dig, mapping, text
from webhook.model.policy.modes import MODE_LABEL
from webhook.tools.doctor.checks import FAILED, NOT_SHOWN, PASSED, Check

_EVERY_GPU = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}
# Pod Security `restricted` and most quotas admit it.
_TRIAL_POD = {
    "metadata": {"generateName": "gpu-warden-doctor-"},
    "spec": {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {
                "name": "trial",
                "image": "gpu-warden-doctor",
                "env": [_EVERY_GPU],
                "resources": {"limits": {"cpu": "100m", "memory": "64Mi"}},
                "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            }
        ],
    },
}


@dataclass
class Release:
    entries: dict[str, list[Json]] = field(default_factory=dict)
    """Of the mutating and the validating configuration."""
    deployment: Json | None = None
    refusal: str = ""
    """Why it is not known whether there is one."""

    @property
    def image(self) -> str:
        return text(dig(self.deployment, ("spec", "template", "spec", "containers", 0, "image")))


async def read_release(client: Client, installed: Installation) -> Release:
    release, home = Release(), installed.home
    try:
        mutating, validating = installed.entries, await webhook_entries(client, "validating")
        if mutating is None or validating is None:
            return Release(refusal="you may not list the webhook configurations; ask your administrator")
        release.entries = {"mutating": mutating, "validating": validating}
        if home := home or mapping(dig(validating, (0, "clientConfig", "service"))):
            path = f"/apis/apps/v1/namespaces/{home['namespace']}/deployments/{home['name']}"
            release.deployment = await client.get(path)
    except ApiError as error:
        release.refusal = str(error)
    return release


def _replicas(deployment: Json | None) -> Check:
    if not deployment:
        return Check("replicas", FAILED, "its Deployment is gone", "install the chart again, or uninstall it")
    ready, wanted = mapping(deployment, "status").get("readyReplicas", 0), deployment["spec"]["replicas"]
    fix = f"see `kubectl describe pods -n {deployment['metadata']['namespace']}`, and their logs"
    return Check.of("replicas", ready >= max(wanted, 1), f"{ready} of {wanted} are ready", fix)


def _entries(entries: dict[str, list[Json]]) -> Check:
    if missing := [kind for kind, listed in entries.items() if not listed]:
        cause = f"the webhook is switched off: it has no {' and no '.join(missing)} configuration"
        return Check("entries", FAILED, cause, "turn it on again with `helm upgrade` or `kubectl apply -k`")
    return Check("entries", PASSED, " and ".join(f"{len(each)} {kind}" for kind, each in entries.items()))


def _certificate(entries: list[Json]) -> Check:
    """The serving certificate is in a Secret, which is not read. The dry run shows whether it is trusted."""
    fix = "the replicas or cert-manager write it; read their logs, and docs/certificates.md"
    ends = []
    for entry in entries:
        try:
            bundle = x509.load_pem_x509_certificates(
                base64.b64decode(entry["clientConfig"].get("caBundle", ""))
            )
        except ValueError:
            return Check("certificate", FAILED, f"the entry {entry['name']} has no usable caBundle", fix)
        ends.append(max(each.not_valid_after_utc for each in bundle))
    is_valid = min(ends) > datetime.now(UTC)
    detail = f"its CA {'is valid until' if is_valid else 'expired on'} {min(ends):%F}"
    return Check.of("certificate", is_valid, detail, fix)


async def _dry_run(client: Client, installed: Installation) -> Check:
    name, query = "dry run", {"labelSelector": f"{MODE_LABEL} in (enforce,strict)"}
    try:
        listed = [each async for each in client.items("/api/v1/namespaces", query)]
        active = (each["metadata"]["name"] for each in listed if each["status"]["phase"] == "Active")
        if not (labelled := [each for each in active if each not in installed.never_checked]):
            return Check(name, NOT_SHOWN, f"no namespace is labelled {MODE_LABEL}=enforce or strict yet")
        path = f"/api/v1/namespaces/{labelled[0]}/pods"
        pod = await client.request("POST", path, _TRIAL_POD, query={"dryRun": "All"}, timeout=60)
    except ApiError as error:
        if "failed calling webhook" in str(error) and "gpu-warden.io" in str(error):
            fix = "check that the replicas run, and that the API server can reach them"
            return Check(name, FAILED, str(error), fix)
        return Check(name, NOT_SHOWN, str(error))
    if _EVERY_GPU not in pod["spec"]["containers"][0].get("env", ()):
        detail = (
            f"a Pod came back repaired in {labelled[0]}, of {counted(len(labelled), 'protected namespace')}"
        )
        return Check(name, PASSED, detail)
    detail = f"a Pod that sets NVIDIA_VISIBLE_DEVICES=all came back unrepaired in {labelled[0]}"
    if installed.policy.exemptions or installed.policy.severities:
        return Check(name, NOT_SHOWN, f"{detail}, as the policy may allow")
    return Check(name, FAILED, detail, "check that the API server can reach the replicas, and trusts them")


def _stored(release: Release) -> Iterator[Check]:
    # Without their entries the replicas are unready, so the entries come first.
    yield _entries(release.entries)
    yield _replicas(release.deployment)
    if entries := [entry for listed in release.entries.values() for entry in listed]:
        yield _certificate(entries)


async def check_release(client: Client, release: Release, installed: Installation) -> list[Check]:
    if release.refusal:
        return [Check("installation", NOT_SHOWN, release.refusal)]
    if not release.deployment and not any(release.entries.values()):
        return [Check("installation", NOT_SHOWN, "the chart is not installed")]
    checks = list(_stored(release))
    return [*checks, await _dry_run(client, installed)] if checks[0].result == PASSED else checks
