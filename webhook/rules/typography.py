"""Dashes that a web page or word processor put in a command line."""

import re
from collections.abc import Iterator

from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Pod
from webhook.rules.rule import Context, rule

_DASHED_FLAG = r"(?:^|\s)-?[\u2010-\u2015\u2212]{1,2}-?([A-Za-z][\w-]{0,40})"


@rule("typographic-dash", "An en-dash or em-dash before a flag in command or args draws a warning")
def typographic_dash(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        for field in ("command", "args"):
            for index, word in enumerate(container.raw.get(field) or ()):
                if not word.isascii() and (match := re.search(_DASHED_FLAG, word)):
                    flag = match[1]
                    yield Finding(
                        Severity.WARN,
                        container,
                        (*container.path, field, index),
                        f'{field}[{index}] has an en-dash or its like before "{flag}", so that is not a flag',
                        f'type "{"-" if len(flag) == 1 else "--"}{flag}" with plain hyphens',
                    )
