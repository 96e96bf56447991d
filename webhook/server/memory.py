"""Settings that keep a replica's memory near what it really uses."""

import ctypes
import gc

from webhook.server.limits import KIB, MIB

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def configure() -> None:
    """Call once, when start-up is done."""
    # Modules live for ever, so the collector need not visit them while reviews wait.
    gc.freeze()
    libc = ctypes.CDLL(None)
    if hasattr(libc, "gnu_get_libc_version"):
        # Left alone, glibc raises these after one large body, and then keeps such blocks when they are freed.
        libc.mallopt(_M_MMAP_THRESHOLD, 512 * KIB)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * MIB)
        libc.mallopt(_M_ARENA_MAX, 1)
