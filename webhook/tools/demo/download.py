"""Run as a script, with a conda-forge package and the path of its program. On failure it prints the cause.

It is a script because the image lacks rattler and Windows lacks fcntl, and the demo must load on both.
"""

import asyncio
import fcntl
import os
import platform
import shutil
import sys
from pathlib import Path

import rattler
from rattler.exceptions import SolverError


async def _install(spec: str, prefix: Path, downloads: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Fetching {spec.replace('==', ' ')} from conda-forge ({megabytes:.0f} MB, once)", file=sys.stderr)
    await rattler.install(
        records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
    )


def _failure(spec: str, program: Path) -> str | None:
    _, prefix, tools, cache, *_ = program.parents
    complete = prefix / ".complete"
    machine = f"{platform.system()} {platform.machine()}"
    try:
        tools.mkdir(parents=True, exist_ok=True)
        with (tools / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (complete.exists() and program.exists()):
                shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted download left
                asyncio.run(_install(spec, prefix, cache / "downloads"))
                complete.touch()
    except OSError as error:
        return f"cannot write to {cache} ({error.strerror}); point XDG_CACHE_HOME elsewhere"
    except SolverError:
        return f"conda-forge has no {spec} for {machine}"
    except (Exception, KeyboardInterrupt) as error:  # rattler's errors share no base class
        return f"cannot download {spec} from conda-forge: {error}".partition("\n")[0]
    return None if program.exists() else f"conda-forge's {spec} has no {program.name} for {machine}"


if __name__ == "__main__":
    if cause := _failure(sys.argv[1], Path(sys.argv[2])):
        print(cause, flush=True)
    os._exit(1 if cause else 0)  # rattler's threads can crash while Python shuts down
