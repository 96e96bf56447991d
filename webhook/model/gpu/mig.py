"""MIG profiles: which exist, and which one a wrong name is nearest to."""

import re
from collections.abc import Collection

from webhook.model.gpu.memo import memoised
from webhook.model.gpu.names import MIG_PREFIX, SHARED

# Gigabytes by slice count, over every GPU model that has MIG, from the A30 to the GB300.
_SIZES = {
    1: (5, 6, 10, 12, 16, 18, 20, 23, 24, 34, 35, 36, 45, 47, 67, 70),
    2: (10, 12, 20, 24, 32, 35, 36, 45, 47, 48, 67, 70),
    3: (20, 40, 47, 48, 71, 72, 90, 93, 95, 135, 139),
    4: (20, 24, 40, 47, 48, 71, 72, 90, 93, 95, 96, 135, 139),
    7: (40, 80, 94, 96, 141, 144, 180, 186, 189, 269, 278),
}
# Spelled as in a resource name, where the device plugin turns "+" into ".".
_VARIANTS = (
    *(f"1g.{size}gb.me" for size in (5, 6, 10, 12, 18, 23, 24, 34, 35)),
    *(f"{base}{suffix}" for base in ("1g.24gb", "2g.48gb") for suffix in (".me.all", ".gfx", "-me")),
    "2g.12gb.me",
    "2g.24gb-me",
    "1g.12gb.gfx",
    "1g.12gb-me",
    "4g.48gb.gfx",
    "4g.96gb.gfx",
)
PROFILES = frozenset(
    [f"{slices}g.{size}gb" for slices, sizes in _SIZES.items() for size in sizes] + list(_VARIANTS)
)
GRAMMAR = r"[1-46-8]g\.[1-9][0-9]{0,3}gb(\.me|\.me\.all|\.gfx|-me)?"
_LOOSE = r"(?:[0-9]c\W*)?([0-9]{1,2})g?[\W_]*([0-9]{1,4})(?:gib|gb|gi|g|b)?(.*)"


def profile_of(name: str) -> str:
    return name.removeprefix(MIG_PREFIX).removesuffix(SHARED)


def is_well_formed(profile: str) -> bool:
    return re.fullmatch(GRAMMAR, profile) is not None


@memoised
def attempted_profile(name: str) -> str | None:
    """The profile part of any name that looks meant for MIG, such as `nvidia.com/MIG_1g.5gb`."""
    if name.startswith(MIG_PREFIX):
        return profile_of(name)
    lowered = name.lower().removesuffix(SHARED)
    if "g" not in lowered:
        return None
    match = re.fullmatch(r"(?:nvidia(?:\.com)?/)?(?:mig[-_./]?([0-9].*|)|([0-9]g\.[0-9]+gb.*))", lowered)
    return None if match is None else match[1] or match[2] or ""


@memoised
def _parts(profile: str) -> tuple[int, int, str]:
    match = re.fullmatch(_LOOSE, profile.lower())
    if match is None:
        return 1, 0, ""
    return int(match[1]), int(match[2]), match[3].replace("+", ".")


def nearest(profile: str, candidates: Collection[str]) -> str:
    """The candidate with the same slices and variant if there is one, then the closest memory."""
    slices, size, variant = _parts(profile)
    same_size = (f"{slices}g.{size}gb{variant}", f"{slices}g.{size}gb")
    if respelt := next((each for each in same_size if each in candidates), None):
        return respelt

    def distance(candidate: str) -> tuple[int, int, bool, int, str]:
        other_slices, other_size, other_variant = _parts(candidate)
        return (
            abs(other_slices - slices),
            abs(other_size - size),
            other_variant != variant,
            -other_size,
            candidate,
        )

    return min(candidates, key=distance)


def size_of(profile: str) -> tuple[int, int]:
    """Slices and gigabytes, however they are spelt."""
    return _parts(profile)[:2]
