"""Decides whether a field names a GPU. A wrong rewrite is worse than a warning, so doubt means UNSURE."""

from itertools import pairwise

from webhook.analysis.commands import catalog
from webhook.analysis.commands.catalog import Naming
from webhook.analysis.indices import keys
from webhook.analysis.indices.app_keys import is_lightning, naming_of, role_in_app, width_of
from webhook.analysis.indices.keys import KeyKind
from webhook.analysis.indices.sites import REWRITTEN, Field, Role, Site
from webhook.analysis.indices.values import Value

# Keys that stand beside a camera's, a microphone's or a serial port's `device`.
_PERIPHERAL_SETTINGS = (
    "fps", "framerate", "frame_rate", "resolution", "pixel_format", "fourcc", "exposure", "samplerate",
    "sample_rate", "baud", "baudrate", "baud_rate",
)  # fmt: skip
_GPU_WORDS = frozenset({"gpu", "gpus", "cuda"})
_RESOURCES = ("cpu", "cpus", "memory", "mem", "ram")
_DEVICE_NAMES = ("cuda", "rocm")  # llama.cpp's CUDA0 and ROCm0
_LLAMA_LISTS = ("dev", "device", "llama_arg_device")
_SWEEPS = frozenset({"sweep", "matrix", "grid", "choices", "scaling"})
_DEVICE_KEYS = ("device_name", "device_map", "map_location", "devd", "device_draft")
_MOST_GPUS_IN_A_NODE = 16


def site_of(field: Field, value: Value, declared: tuple[str, ...], start: int) -> Site | None:
    role = role_of(field, value, declared)
    if role is None:
        return None
    name = keys.name_of(field.path[-1])
    if value.has_uuid and role != Role.VISIBLE:
        role = Role.UUID
    elif (value.is_range or value.is_grouped) and role in REWRITTEN:
        role = Role.OPAQUE
    numbers = [entry.number for entry in value.entries if entry.number >= 0]
    takes_set = name in keys.DEVICE_SETS or naming_of(field) is Naming.LOCALHOST
    is_set = takes_set and value.is_flat and len(set(numbers)) == len(numbers)
    alone = _alone(field, value) if is_set and value.open_commas else ("", "")
    return Site(
        label(field),
        role,
        start,
        value.entries,
        is_set,
        alone,
        in_command=bool(field.app),
        command=field.command,
        width=width_of(field) or 1,
        form="a range" if value.is_range else "groups",
        has_device_names=value.prefix in _DEVICE_NAMES and name in _LLAMA_LISTS,
    )


def label(field: Field) -> str:
    return field.path[-1][-60:] or "an argument"


def role_of(field: Field, value: Value, declared: tuple[str, ...]) -> Role | None:
    *parents, name = map(keys.name_of, field.path)
    if name in keys.VISIBLE_LISTS:
        return Role.VISIBLE
    role = role_in_app(field, name, parents)
    if declared and role != Role.GRANTED and _is_declared([*parents, name], declared):
        return Role.INDEX
    if role in (Role.NOT_A_GPU, Role.UNSURE) and value.prefix == "cuda:":
        return Role.INDEX
    if role:
        return None if role == Role.NOT_A_GPU else role
    kind = keys.kind_of(name)
    if field.app == catalog.LLAMA_CPP.name and value.prefix in _DEVICE_NAMES:  # -ot exps=CUDA1
        return Role.INDEX
    if value.has_uuid:
        return Role.UUID if kind in (KeyKind.SURE, KeyKind.PLURAL, KeyKind.LOOSE) else None
    if value.prefix:
        return _prefixed(name, kind, value)
    if kind == KeyKind.SURE:
        # 23 may be two GPUs, or a key in a database.
        return (
            Role.INDEX if all(entry.number < _MOST_GPUS_IN_A_NODE for entry in value.entries) else Role.UNSURE
        )
    if kind in (KeyKind.PLURAL, KeyKind.LOOSE):
        return _bare_numbers(field, value, name, kind)
    return Role.COUNT if name in keys.COUNTS and not value.is_list else None


def _is_declared(path: list[str], declared: tuple[str, ...]) -> bool:
    for key in declared:
        tail = [keys.name_of(part) for part in key.split(".")]
        if path[-len(tail) :] == tail:
            return True
    return False


def _prefixed(name: str, kind: KeyKind | None, value: Value) -> Role | None:
    """`cuda:1` speaks for itself. `gpu:2` is also Slurm's count, and `cuda:12` an image's tag."""
    if kind in (KeyKind.SURE, KeyKind.PLURAL, KeyKind.LOOSE) or name in _DEVICE_KEYS:
        is_release = name == "cuda" and value.prefix == "cuda"
        return None if is_release else Role.INDEX
    if kind == KeyKind.DESCRIPTIVE or value.prefix not in ("cuda:", "/gpu:", "/device:gpu:"):
        return None
    return Role.INDEX if all(entry.number < 9 for entry in value.entries) else Role.UNSURE


def _bare_numbers(field: Field, value: Value, name: str, kind: KeyKind) -> Role | None:
    """Numbers under `gpu`, `gpus`, `device`, `devices`, `device_id` and their compounds."""
    context = {word.rstrip("0123456789") or word for key in field.path for word in keys.words(key)}
    context.update(keys.words(name))
    says_gpu = not _GPU_WORDS.isdisjoint(keys.words(name))
    if says_gpu and ("/" in field.path[-1] or not context.isdisjoint(("resources", "limits", "requests"))):
        return Role.INDEX if value.is_list and name == "gpus" else None
    if name in ("gpu", "gpus") and not value.is_list and any(key in field.siblings for key in _RESOURCES):
        return None
    # In a Compose file, reservations name the GPUs of another container.
    if "reservations" in context or not (says_gpu or context.isdisjoint(keys.OTHER_DEVICES)):
        return None
    if kind == KeyKind.PLURAL and not value.is_list:
        is_string = value.quoted and not is_lightning(field)
        return Role.UNSURE if is_string or name in ("cuda_devices", "gpu_devices") else Role.COUNT
    if name in ("dev", "cuda") and not (field.app or value.is_list):
        return None  # in a file these are switches
    if not says_gpu and any(key in field.siblings for key in _PERIPHERAL_SETTINGS):
        return Role.UNSURE
    if not context.isdisjoint(_SWEEPS) or _are_counts([entry.number for entry in value.entries]):
        return Role.UNSURE
    plausible = all(entry.number < _MOST_GPUS_IN_A_NODE for entry in value.entries)
    if value.is_list and name in keys.DEVICE_SETS and (says_gpu or plausible):
        return Role.INDEX
    return Role.UNSURE if plausible else None


def _are_counts(numbers: list[int]) -> bool:
    """Such as 1, 2, 4 to try one after the other, or 4, 4 for two nodes."""
    doubles = all(after == 2 * before > 0 for before, after in pairwise(numbers))
    return len(numbers) > 1 and (
        numbers[:3] == [1, 2, 4]
        or (doubles and numbers[-1] >= 8)
        or (len(set(numbers)) == 1 and numbers[0] > 1)
    )


def _alone(field: Field, value: Value) -> tuple[str, str]:
    """Without its comma, `(2, 3)` would be a number, and Lightning's `2,3` a count."""
    if value.brackets:
        return ("", ",") if value.brackets == "(" else ("", "")
    if keys.name_of(field.path[-1]) in ("gpus", "devices") and not value.prefix and is_lightning(field):
        return "", ","
    return ("'", "'") if field.style == "plain" and not value.prefix else ("", "")
