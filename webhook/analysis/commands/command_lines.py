"""What a container runs, as far as its fields and its image's name show it. Each is parsed once."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from webhook.analysis.commands import programs, variables
from webhook.analysis.commands.catalog import Kind
from webhook.analysis.commands.programs import Program
from webhook.analysis.commands.shell import Span, TooDeepError
from webhook.analysis.commands.variables import Variables
from webhook.model.pod.model import Container, FieldPath, once
from webhook.model.pod.unvalidated import dig
from webhook.model.text import work

POST_START = ("lifecycle", "postStart", "exec", "command")
_HOOKS = (POST_START, ("lifecycle", "preStop", "exec", "command"))
_PROBES = tuple((f"{name}Probe", "exec", "command") for name in ("startup", "liveness", "readiness"))
_STARTUP = (("command",), ("args",))
# No argument can hold these.
_NEXT_WORD = "\0"
_NEXT_FIELD = "\0\1\0"


class Parsed(NamedTuple):
    program: Program
    variables: Variables
    """The container's."""
    calls: Sequence[Program]
    """The programs that may use a GPU here. Empty if it only prepares, fetches or waits."""


_PARSED = work.Memo[Parsed](65_536)


class CommandLine:
    """The command with its args, a probe or a lifecycle hook."""

    def __init__(self, container: Container, fields: tuple[FieldPath, ...]) -> None:
        self._raw = container.raw  # not the container, which keeps this: a cycle would outlive the review
        self.fields = fields
        """Where its words come from, from the container down."""
        self._lists = tuple([tuple(dig(container.raw, path) or ()) for path in fields])
        self.text = " ".join(chain(*self._lists))
        """For a search that needs no parse, and so no limit can stop."""

    def words(self) -> Iterator[tuple[FieldPath, str]]:
        """As they are written."""
        for path, words in zip(self.fields, self._lists, strict=True):
            for index, word in enumerate(words):
                yield (*path, index), word

    @cached_property
    def source(self) -> str:
        """The text in which its program's spans count. `split` turns that into the fields' lists again."""
        if "\0" in self.text or any("\1" in words for words in self._lists):
            return ""  # the runtime refuses to start such a container
        return _NEXT_FIELD.join(map(_NEXT_WORD.join, self._lists))

    @cached_property
    def parsed(self) -> Parsed | None:
        """None past the limits of a review."""
        has_entrypoint = self.fields is _STARTUP and not self._raw.get("command")
        image = self._raw.get("image") or "" if has_entrypoint else None
        try:
            env = variables.of_env(self._raw.get("env") or ())
            key = (self.fields, self._lists, tuple(env.items()), image)
            return _PARSED.result(key, lambda: self._parse(env, image), self._weight)
        except (work.LimitError, TooDeepError):
            return None

    @property
    def calls(self) -> Sequence[Program]:
        return self.parsed.calls if self.parsed else ()

    @property
    def variables(self) -> Variables:
        return self.parsed.variables if self.parsed else {}

    def _parse(self, env: Variables, image: str | None) -> Parsed:
        references = {} if self.fields[0] in _HOOKS else env  # the kubelet runs a hook as it is written
        program = programs.in_container(self.source, self._spans(), env, references, image)
        return Parsed(
            program, env, [each for each in programs.started_by(program) if each.kind is Kind.WORKS]
        )

    def _weight(self, parsed: Parsed, steps: int) -> int:
        """What a parse builds grows with its steps. The rest is the key."""
        image = self._raw.get("image") or ""
        texts = chain([image], *self._lists, *parsed.variables.items())
        return steps + sum(1 + len(text) // 16 for text in texts)

    def _spans(self) -> list[Span]:
        spans, start = [], 0
        for words in self._lists if self.source else ():
            for word in words:
                spans.append((start, start + len(word)))
                start += len(word) + len(_NEXT_WORD)
            start += len(_NEXT_FIELD) - (len(_NEXT_WORD) if words else 0)
        return spans


def split(source: str) -> list[list[str]]:
    return [part.split(_NEXT_WORD) for part in source.split(_NEXT_FIELD)]


@once
def startup_of(container: Container) -> CommandLine:
    """Its command and args."""
    return CommandLine(container, _STARTUP)


@once
def handlers_of(container: Container) -> dict[FieldPath, CommandLine]:
    """Its probes and lifecycle hooks that run a command, by their field."""
    return {path: CommandLine(container, (path,)) for path in (*_PROBES, *_HOOKS) if dig(container.raw, path)}
