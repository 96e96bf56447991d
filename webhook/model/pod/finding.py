"""What a rule reports: a cause, a fix, and for a repair the edits that make it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

from webhook.model.pod.model import Container, FieldPath


class Severity(StrEnum):
    DENY = "deny"
    FIX = "fix"
    WARN = "warn"


class Action(Enum):
    SET = auto()  # put a value at a key or list position; missing parents are created
    APPEND = auto()  # add an item to the list at the path; a missing list is created
    INSERT = auto()  # put an item before the list position that ends the path; a missing list is created
    REMOVE = auto()
    RENAME = auto()  # give the key that ends the path a new name; only in a suggestion


class Edit(NamedTuple):
    """List positions in the path are those of the object as it arrived."""

    action: Action
    path: FieldPath
    value: Any = None


@dataclass(slots=True, eq=False)
class Finding:
    """Reads as `[rule] container "app": CAUSE; FIX. ADVICE`, on one line.

    `fix` is an order ("remove privileged: true"). For a repair the engine turns its first word into
    "removed" or "would remove", so that word is "set" or a regular verb. Every edit lies under `path`.
    """

    severity: Severity
    container: Container | None
    path: FieldPath
    cause: str
    fix: str
    edits: Sequence[Edit] = ()
    _: KW_ONLY
    advice: str = ""
    routine: bool = False
    """A repair that takes nothing from the Pod, and so draws no warning or Event."""
    foretold: bool = False
    """A routine repair that `warn` mode tells all the same, as the Pod may run elsewhere without it."""
    silent: bool = False
    """A routine repair that is also left out of the Pod's annotation."""
    quiet: bool = False
    """A warning for a Pod that has nothing to do with GPUs. It is told only if the policy names its rule."""
    suggestion: Sequence[Edit] = ()
    """What `check --fix` writes, where there is one right answer."""
    config_texts: Mapping[tuple[str, str], str] | None = None
    """The same for ConfigMaps: the corrected text, by name and key."""
    raisable: bool = True
    """Whether a policy may turn it into a denial."""
    unchecked: bool = False
    """A warning that the Pod may be wrong. It goes in the Pod's annotation, as no client may hear it."""
    retry: bool = False
    """A denial that the same request may not meet a moment later."""
    lapses: bool = False
    """Dropped once the Pod can no longer be changed, even if its rule is a guard."""
    uncovers: bool = False
    """A repair that rewrites what other rules read, so that they must look again."""
    memo: str = ""
    """A word that a repair leaves in the Pod's `notable` annotation, for a later pass of its rule."""
    undoes: Sequence[str] = ()
    """The rules whose earlier lines about this container it takes out of the Pod's record."""
    # The engine fills in these two.
    rule: str = ""
    message: str = ""

    def __post_init__(self) -> None:
        self.routine = self.routine or self.silent

    def become(self, severity: Severity) -> None:
        """Turns it into a plain warning or denial, which changes nothing."""
        self.severity, self.edits = severity, ()
        self.routine = self.silent = False
