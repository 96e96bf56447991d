"""The names and places that admission and the init step agree on."""

from collections.abc import Iterable
from zlib import crc32

CONFIG_FILES = "gpu-warden.io/config-files"
INDEX_KEYS = "gpu-warden.io/index-keys"
HOW_TO_DECLARE = f'add the annotation {INDEX_KEYS}: "{{}}"'

SOURCES = "/gpu-warden/in"  # the init step sees each of the app's mounts in a folder here
OUT = "/gpu-warden/out"  # and its emptyDir here
FILE_PREFIX = "file-"
STEP_PREFIX = "gpu-warden-files-"
COPIER_PREFIX = "gpu-warden-copy"


def _digest(text: str) -> str:
    return f"{crc32(text.encode('utf-8', 'replace')):08x}"


def _label(prefix: str, container: str) -> str:
    name = prefix + container
    return name if len(name) <= 63 else f"{name[:54]}-{_digest(container)}"


def step_name(container: str) -> str:
    """Names both the init container and its emptyDir."""
    return _label(STEP_PREFIX, container)


def copier_name(container: str, batch: int) -> str:
    return _label(f"{COPIER_PREFIX}{batch + 1}-", container)


def mount_id(mount_path: str) -> str:
    """Made from the path, as another webhook may move the mount in its list."""
    return f"mount-{_digest(mount_path)}"


def file_id(path: str) -> str:
    return FILE_PREFIX + _digest(path)


def image_folder(batch: int) -> str:
    return f"image-{batch + 1}"


def image_batches(paths: Iterable[str]) -> list[list[str]]:
    """One `cp` puts its files in one folder, so files of the same name need one each."""
    batches: list[dict[str, str]] = []
    for path in paths:
        name = path.rpartition("/")[2]
        if all(name in batch for batch in batches):
            batches.append({})
        next(batch for batch in batches if name not in batch)[name] = path
    return [list(batch.values()) for batch in batches]
