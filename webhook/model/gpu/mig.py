"""MIG profiles: which exist, and which one a wrong name is nearest to."""

import re
from collections.abc import Collection

from webhook.model.gpu.memo import memoised
from webhook.model.gpu.names import MIG_PREFIX, SHARED, near_miss

# Each card that has MIG: the models, as in a product's name, and their profiles. The last is the whole card.
_CARDS = (
    ("A30", "1g.6 2g.12 4g.24"),
    ("A100 A800", "1g.5 1g.10 2g.10 3g.20 4g.20 7g.40"),
    ("A100 A800 H100 H800", "1g.10 1g.20 2g.20 3g.40 4g.40 7g.80"),
    ("H100 H800", "1g.12 1g.24 2g.24 3g.47 4g.47 7g.94"),
    ("H100 GH200 H20", "1g.12 1g.24 2g.24 3g.48 4g.48 7g.96"),
    ("H200", "1g.18 1g.35 2g.35 3g.71 4g.71 7g.141"),
    ("GH200", "1g.18 1g.36 2g.36 3g.72 4g.72 7g.144"),
    ("B200", "1g.23 1g.45 2g.45 3g.90 4g.90 7g.180"),
    ("GB200", "1g.23 1g.47 2g.47 3g.93 4g.93 7g.186"),
    ("", "1g.24 1g.47 2g.47 3g.95 4g.95 7g.189"),
    ("B300", "1g.34 1g.67 2g.67 3g.135 4g.135 7g.269"),
    ("GB300", "1g.35 1g.70 2g.70 3g.139 4g.139 7g.278"),
    # The RTX PRO cards. Older cards have the same numbers in their names.
    ("", "1g.24 2g.48 4g.96"),
    ("", "1g.12 2g.24 4g.48"),
    ("", "1g.16 2g.32"),
)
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
    [f"{profile}gb" for _, profiles in _CARDS for profile in profiles.split()] + list(_VARIANTS)
)
GRAMMAR = r"[1-46-8]g\.[1-9][0-9]{0,3}gb(\.me|\.me\.all|\.gfx|-me)?"
_LOOSE = r"(?:[0-9]c\W*)?([0-9]{1,2})g?[\W_]*([0-9]{1,4})(?:gib|gb|gi|g|b)?(.*)"


def profile_of(name: str) -> str:
    return name.removeprefix(MIG_PREFIX).removesuffix(SHARED)


def profiles_of(product: str) -> set[str]:
    """For a name such as NVIDIA-A100-SXM4-80GB or nvidia-h100-80gb. Empty for any other text."""
    words = set(re.split("[^A-Z0-9]+", product.upper()))
    cards = [profiles.split() for models, profiles in _CARDS if words.intersection(models.split())]
    of_that_size = [each for each in cards if f"{each[-1].partition('.')[2]}GB" in words]
    plain = {f"{profile}gb" for each in of_that_size or cards for profile in each}
    return plain | {each for each in _VARIANTS if "".join(each.partition("gb")[:2]) in plain}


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


def is_attempt(name: str) -> bool:
    """Whether it is a slip for a GPU's name, or is meant for MIG however it is spelt."""
    return near_miss(name) is not None or attempted_profile(name) is not None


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
