"""The patterns that a policy may use: `*` stands for any text."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def repository_of(image: str) -> str:
    """Without its tag and digest."""
    named = image.partition("@")[0]
    return named.rpartition(":")[0] if ":" in named.rpartition("/")[2] else named


def image_matches(image: str, pattern: str) -> bool:
    """A pattern without a tag or digest covers every version of that repository."""
    return fnmatchcase(image, pattern) or fnmatchcase(repository_of(image), pattern)
