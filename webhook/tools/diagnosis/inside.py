"""Which NVIDIA cards a container can reach, as a shell inside it finds them."""

import re
from typing import NamedTuple

# A device file proves nothing until it opens: the cgroup may refuse it.
LOOK = (
    'for card in /dev/nvidia[0-9]*; do if (true < "$card") 2>/dev/null; then echo "opens $card"; fi; done; '
    "if command -v nvidia-smi >/dev/null; then nvidia-smi -L 2>&1; fi; echo looked"
)


class Sight(NamedTuple):
    cards: tuple[str, ...]
    """UUIDs, or device files where nvidia-smi does not list as many."""
    output: str

    def __str__(self) -> str:
        return ", ".join(self.cards) or "no GPU"


def read_sight(output: str) -> Sight | None:
    """None unless `LOOK` ran to its end."""
    if "looked" not in output.splitlines():
        return None
    listed = re.findall(r"^GPU \d+: .*\(UUID: (GPU-[\w-]+)\)", output, re.MULTILINE)
    opened = re.findall(r"^opens (/dev/nvidia\d+)$", output, re.MULTILINE)
    return Sight(tuple(listed if len(listed) >= len(opened) else opened), output)
