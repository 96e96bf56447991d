"""The engine's own annotations on a Pod."""

import re

from webhook.model.pod.model import Pod, once

CHANGES = "gpu-warden.io/changes"
"""A line for each repair, and for each thing that went unchecked. Empty on a GPU Pod that needed none."""
REPLACED = "gpu-warden.io/replaced"
"""Fingerprints of the author's values, so that a second `kubectl apply` works."""
NOTABLE = "gpu-warden.io/notable"
"""Fingerprints of the lines that deserve an Event. Only /validate can write one, as it knows the uid."""
WARNED = "warned"
"""Stands there where only a warning deserves one."""
LONGEST_RECORD = 8192
"""Of each of those. A Pod's annotations may hold 256 KiB in all, and most of that is its author's."""
WRITTEN = (CHANGES, REPLACED, NOTABLE)

IGNORE = "gpu-warden.io/ignore"
"""The advisory rules that the Pod's author has considered."""

_SUBJECT = re.compile(r'^\[([\w-]+)\] (?:[a-z ]+ "([^"]*)")?', re.MULTILINE)


@once
def recorded_rules(pod: Pod) -> dict[str, set[str]]:
    """The rules that have a line in its record, each with the containers that those lines are about."""
    found: dict[str, set[str]] = {}
    for rule, container in _SUBJECT.findall((pod.annotations.get(CHANGES) or "")[:LONGEST_RECORD]):
        found.setdefault(rule, set()).add(container)
    return found
