"""Run as a script: when its parent is gone, however it went, ends the sandbox and removes its folder.

It leads the process group that every sandbox process joins, and its parent holds its stdin.
"""

import os
import shutil
import signal
import sys
import time


def _clean_up_after_parent(directory: str) -> None:
    sys.stdin.buffer.read()
    group = os.getpgrp()
    if os.fork():
        os.wait()
        return
    os.setsid()  # leave the group, to outlive it
    os.killpg(group, signal.SIGKILL)
    for _ in range(5):  # a dying process may still add a file
        time.sleep(0.1)
        shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    _clean_up_after_parent(sys.argv[1])
