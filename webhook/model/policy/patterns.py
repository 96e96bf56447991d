"""The patterns that a policy may use: `*` stands for any text."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def image_matches(image: str, pattern: str) -> bool:
    """A pattern without a tag or digest covers every version of that repository."""
    repository = image.partition("@")[0]
    if ":" in repository.rpartition("/")[2]:
        repository = repository.rpartition(":")[0]
    return fnmatchcase(image, pattern) or fnmatchcase(repository, pattern)
