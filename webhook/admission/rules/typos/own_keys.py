"""Misspellings of gpu-warden's own annotations and label, which would otherwise pass in silence."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from webhook.admission.init_step.names import CONFIG_FILES, INDEX_KEYS
from webhook.admission.rules.rule import Context, WholeObject, ignored_rules, object_rule, rule
from webhook.model.pod.annotations import IGNORE, WRITTEN
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Pod
from webhook.model.pod.unvalidated import dig
from webhook.model.policy.modes import LABEL_VALUES, MODE_LABEL

_DOMAIN = "gpu-warden.io"
_FOR_AUTHORS = {key.partition("/")[2]: key for key in (CONFIG_FILES, INDEX_KEYS, IGNORE)}
_LONGEST_NAME = 63
_MOST_SHOWN = 5


def _is_meant_for_us(key: str) -> bool:
    return key.lower().replace("-", "").replace("_", "").startswith(("gpuwarden.", "gpuwarden/"))


def _idle_ignores(ignored: list[str]) -> Iterator[Finding]:
    advisory = {each.id for each in rule if each.advisory} | {
        each.id for each in object_rule if each.advisory
    }
    if idle := [name[:_LONGEST_NAME] for name in ignored if name not in advisory][:_MOST_SHOWN]:
        close = get_close_matches(idle[0], advisory, 1, 0.8)
        yield Finding(
            Severity.WARN,
            None,
            ("metadata", "annotations", IGNORE),
            f"{IGNORE} cannot silence {', '.join(idle)}",
            f"did you mean {close[0]}?"
            if close
            else f"list only advisory rules: {', '.join(sorted(advisory))}",
            raisable=False,
        )


@rule("unknown-annotation", f"A {_DOMAIN}/ annotation that means nothing draws a warning")
def unknown_annotation(pod: Pod, context: Context) -> Iterator[Finding]:
    ours = (key for key in pod.annotations if _is_meant_for_us(key))
    for key in islice((key for key in ours if key not in (*WRITTEN, *_FOR_AUTHORS.values())), _MOST_SHOWN):
        name = key.rpartition("/")[2][:_LONGEST_NAME].lower()
        if key == MODE_LABEL:
            fix = "remove it, as only the Namespace's label of that name sets the mode"
        elif close := get_close_matches(name, _FOR_AUTHORS, 1, 0.7):
            fix = f"did you mean {_FOR_AUTHORS[close[0]]}?"
        else:
            fix = f"remove it, or use one of: {', '.join(_FOR_AUTHORS.values())}"
        path = ("metadata", "annotations", key)
        yield Finding(Severity.WARN, None, path, f"the annotation {key} has no effect", fix, raisable=False)
    if ignored := ignored_rules(pod):
        yield from _idle_ignores(ignored)


@object_rule("mode-label", f"A {MODE_LABEL} label that names no mode draws a warning")
def mode_label(holder: WholeObject, context: Context) -> Iterator[Finding]:
    path = ("metadata", "labels", MODE_LABEL)
    value = dig(holder.raw, path)
    if (
        (holder.group, holder.kind) != ("", "Namespace")
        or value is None
        or value == dig(context.stored, path)
    ):
        return
    if not isinstance(value, str) or value in LABEL_VALUES:
        return
    close = get_close_matches(value[:_LONGEST_NAME].lower(), {each.lower() for each in LABEL_VALUES}, 1)
    yield Finding(
        Severity.WARN,
        None,
        path,
        f'{MODE_LABEL} is "{value}", which is no mode, so this namespace is in enforce',
        f'did you mean "{close[0]}"?' if close else "write warn, enforce, strict or off",
        raisable=False,
    )
