"""The files that the paths on a command line stand for."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from webhook.model.errors import UserError
from webhook.model.text.source import SourceError, read
from webhook.tools.check.loading import SUFFIXES


class Patterns(NamedTuple):
    """Patterns as .gitignore writes them, and the folder that they are relative to."""

    folder: Path
    spec: GitIgnoreSpec

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """Whether the path is left out; None if no pattern speaks of it."""
        if path == self.folder or not path.is_relative_to(self.folder):
            return None
        return self.spec.check_file(path.relative_to(self.folder).as_posix() + "/" * is_folder).include


def absolute(path: str | Path) -> Path:
    """Without `..`, and without following links."""
    return Path(os.path.abspath(path))


def up_to_repository(folder: Path) -> Iterator[Path]:
    """The folder and its parents, as far as the top of its Git repository."""
    for each in (folder, *folder.parents):
        yield each
        if os.path.exists(each / ".git"):
            return


def repository_of(folder: Path) -> Path:
    """Outside Git, the current folder stands for it, or else this folder's parent."""
    *_, top = up_to_repository(folder)
    if os.path.exists(top / ".git"):
        return top
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder.parent


def lies_within(path: Path, folder: Path) -> bool:
    """With links followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _ignore_files(folder: Path) -> Iterator[Patterns]:
    for name in (".git/info/exclude", ".gitignore"):
        if os.path.isfile(folder / name):
            # Git passes over a line that is no pattern.
            lines = filter(_is_pattern, read(str(folder / name)).text.split("\n"))
            yield Patterns(folder, GitIgnoreSpec.from_lines(lines))


def _is_ignored(path: Path, is_folder: bool, ignores: list[Patterns]) -> bool:
    verdicts = (patterns.verdict(path, is_folder) for patterns in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _inherited_ignores(folder: Path) -> list[Patterns]:
    _, *parents = above = list(up_to_repository(folder))
    if not os.path.exists(above[-1] / ".git"):
        return []
    ignores = [patterns for parent in reversed(parents) for patterns in _ignore_files(parent)]
    # Whoever names an ignored folder wants it checked.
    return [] if _is_ignored(folder, True, ignores) else ignores


class Exclusions:
    """The globs of --exclude and of the settings file."""

    def __init__(self, globs: list[str], relative_to: list[Path]) -> None:
        if wrong := [glob for glob in globs if not _is_pattern(glob)]:
            raise UserError(f'"{wrong[0]}" is no pattern to exclude; write it as in .gitignore')
        self.globs = [glob.removeprefix("./") for glob in globs]
        spec = GitIgnoreSpec.from_lines(self.globs)
        self.patterns = [Patterns(absolute(folder), spec) for folder in relative_to if globs]

    def cover(self, path: str, is_folder: bool = False) -> bool:
        return any(fnmatch(path.removeprefix("./"), glob) for glob in self.globs) or any(
            patterns.verdict(absolute(path), is_folder) for patterns in self.patterns
        )


def files_under(top: str, exclusions: list[Exclusions], errors: list[SourceError]) -> Iterator[str]:
    def note(error: OSError) -> None:
        errors.append(SourceError(error.filename, None, str(error.strerror), "check its permissions"))

    def is_wanted(path: str, is_folder: bool, ignores: list[Patterns]) -> bool:
        excluded = any(each.cover(path, is_folder) for each in exclusions)
        return not excluded and not _is_ignored(absolute(path), is_folder, ignores)

    inherited = {top: _inherited_ignores(absolute(top))}
    for parent, folders, names in os.walk(top, onerror=note):
        ignores = [*inherited.pop(parent), *_ignore_files(absolute(parent))]
        inner = {name: os.path.join(parent, name) for name in sorted(folders) if not name.startswith(".")}
        folders[:] = [name for name, path in inner.items() if is_wanted(path, True, ignores)]
        inherited |= {inner[name]: ignores for name in folders}
        for name in sorted(names):
            path = os.path.join(parent, name)
            is_candidate = name.lower().endswith(SUFFIXES) or name == "Kustomization"
            # Pipes and dangling links are left out, as is what macOS keeps beside a file.
            if is_candidate and not name.startswith("._") and os.path.isfile(path):
                yield from [path] if is_wanted(path, False, ignores) else []
