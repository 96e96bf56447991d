"""Paths in a container or on a node."""

import posixpath


def cleaned(path: str) -> str:
    """The path as the kubelet and the runtime resolve it: absolute, without `.`, `..` or `//`."""
    return posixpath.normpath("/" + path.lstrip("/"))


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
