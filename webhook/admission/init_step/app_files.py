"""The app's files, as the init step reaches them through its own mounts."""

import errno
import os
import posixpath
import stat
from pathlib import Path

from webhook.admission.init_step import names
from webhook.admission.init_step.arguments import Job, MountedAt
from webhook.analysis.indices.sites import MAX_BYTES

_MAX_LINKS = 40


class OutOfSightError(OSError):
    """The path lies in the app's image, or on a volume that the step does not mount."""


class AppFiles:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.sources = sorted((*job.copies, *job.sources), key=lambda source: -len(source.path))
        batches = names.image_batches(path for path in job.listed if self.source_of(path) is None)
        self.from_image = {
            path: Path(job.out, names.image_folder(number), posixpath.basename(path))
            for number, batch in enumerate(batches)
            for path in batch
        }

    def source_of(self, path: str) -> MountedAt | None:
        return next(
            (each for each in self.sources if f"{path}/".startswith(each.path.rstrip("/") + "/")), None
        )

    def real(self, path: str) -> str:
        """Follows symlinks as the app would: an absolute one starts from the app's root, not from ours."""
        resolved, rest, links = "/", path.split("/")[::-1], 0
        while rest:
            candidate = posixpath.normpath(posixpath.join(resolved, rest.pop()))
            source = self.source_of(candidate)
            # A copied mount has no links left, and a mount point is never one.
            is_inside = source and source not in self.job.copies and candidate != source.path
            if not (is_inside and os.path.islink(self._local(candidate))):
                resolved = candidate
                continue
            links += 1
            if links > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            target = str(self._local(candidate).readlink())
            resolved = "/" if target.startswith("/") else resolved
            rest += target.split("/")[::-1]
        return resolved

    def read(self, path: str) -> tuple[bytes, os.stat_result]:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        descriptor = os.open(self._local(self.real(path)), os.O_RDONLY | os.O_NONBLOCK)
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            raise OSError(errno.EISDIR, "it is a folder or a device, not a file")
        with os.fdopen(descriptor, "rb") as file:
            return file.read(MAX_BYTES + 1), status

    def destination(self, path: str) -> Path:
        source = self.source_of(path)
        if source and source in self.job.copies:
            return Path(self.job.out, names.mount_id(source.path), posixpath.relpath(path, source.path))
        return Path(self.job.out, names.file_id(path))

    def _local(self, path: str) -> Path:
        if source := self.source_of(path):
            return Path(source.folder, posixpath.relpath(path, source.path))
        if path in self.from_image:
            return self.from_image[path]
        raise OutOfSightError(
            errno.ENOENT, f"it is a link to {path}, outside its volume; list that path instead"
        )
