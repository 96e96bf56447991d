"""What must hold for any input. To fuzz with atheris:

python -m tests.support.indices.fuzz -max_total_time=120
"""

import re
import sys
import tempfile
from pathlib import Path

from tests.support.indices.samples import FILES, LOOKALIKES, SCRIPTS, before
from webhook.analysis.commands.command_lines import startup_of
from webhook.analysis.indices import find, splice
from webhook.analysis.indices.mapping import NamedSites, decide
from webhook.analysis.indices.sites import ConfigError
from webhook.model.pod.model import CONTAINER, Container
from webhook.model.text.encoding import decode

NAMES = ("a.yaml", "a.json", "a.toml", "a.ini", "a.pbtxt", "a.csv", "a.sh", "a.py", "a.txt", "ENV", "ARGV")
# All that a rewrite may add or remove: digits, and the punctuation and prefix of a list's entry.
_MAY_CHANGE = re.compile(r"""(?i)/device:|[/\0\\0-9\s.,;:'"-]|cuda|rocm|gpu""")


def rewritten(name, text, gpus):
    if name == "ARGV":
        line = startup_of(Container({"command": text.split("\0")}, CONTAINER, ()))
        sites = find.in_arguments(line.source, line.parsed.program) if line.parsed else []
    else:
        sites = find.in_variable("GPU_ID", text) if name == "ENV" else find.in_file(name, text)
    return splice.apply(text, decide([NamedSites(name, sites)], gpus).changes[0])


def check(data):
    """The first byte picks the format and the number of GPUs."""
    if not data:
        return
    name, gpus = NAMES[data[0] % len(NAMES)], 1 + data[0] // len(NAMES) % 3
    try:
        decoded = decode(data[1:])
        if decoded is None:
            return
        assert decoded.encode(decoded.text) == data[1:]
        text = decoded.text.replace("\t", "\0") if name == "ARGV" else decoded.text
        once = rewritten(name, text, gpus)
    except ConfigError:
        return
    assert _MAY_CHANGE.sub("", once) == _MAY_CHANGE.sub("", text), (name, text, once)
    assert rewritten(name, once, gpus) == once, (name, gpus, text, once)


def seeds():
    for name, sample in (FILES | LOOKALIKES).items():
        known = f"a{Path(name).suffix}".replace("yml", "yaml")
        yield bytes([NAMES.index(known if known in NAMES else "a.txt")]) + before(sample).encode()
    for script in SCRIPTS:
        yield bytes([NAMES.index("a.sh")]) + before(script).encode()
        yield bytes([NAMES.index("ARGV")]) + before(script).replace(" ", "\t").encode()
    yield bytes([NAMES.index("ENV")]) + b"[2, 3]"


if __name__ == "__main__":
    import atheris

    atheris.instrument_all()
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], check)
        atheris.Fuzz()
