"""A container that stays privileged on part of a node keeps its indices, which are physical there.

The rules cannot tell that themselves, as an exemption or a severity may be why it stays.
"""

from webhook.model.pod.finding import Finding, Severity

RULES = ("privileged", "privileged-needed")
_INDICES = "gpu-indices"
_PULL_SECRETS = ("spec", "imagePullSecrets")


def without_its_indices(found: list[Finding], standing: list[Finding]) -> list[Finding]:
    """`found` is all that the rules reported, and `standing` what the policy has left of that."""
    stripped = {each.container for each in standing if each.rule in RULES and each.severity == Severity.FIX}
    staying = {each.container for each in found if each.rule in RULES} - stripped
    dropped = {each for each in standing if each.rule == _INDICES and each.container in staying}
    kept = [each for each in standing if each not in dropped]
    # The Pod's first init step brings the pull secrets for all of them.
    if step := next((each for each in kept if each.rule == _INDICES and each.path == ("spec",)), None):
        edits = (edit for each in dropped for edit in each.edits if edit.path == _PULL_SECRETS)
        step.edits = [*step.edits, *edits]
    return kept
