"""Indices that count within another of the container's lists, wherever that list is written."""

from collections import ChainMap
from collections.abc import Mapping, Sequence

from webhook.analysis.commands.catalog import LLAMA_CPP
from webhook.analysis.indices import keys
from webhook.analysis.indices.sites import REWRITTEN, SHARES, Role, Site

_ROCR = "rocr_visible_devices"
_CUDA = "cuda_visible_devices"
_LLAMA = "llama.cpp's list of device names"
# By key: the list that it counts within, and whether that is sure.
_OUTER = {
    "hip_visible_devices": (_ROCR, True),
    "gpu_device_ordinal": (_ROCR, True),
    _CUDA: (_ROCR, False),  # only on an AMD card
    "device": (_CUDA, False),  # in newer releases of Ultralytics
    **dict.fromkeys(
        (*LLAMA_CPP.naming, *LLAMA_CPP.own_keys, "main_gpu", "llama_arg_main_gpu"), (_LLAMA, True)
    ),
}


Lists = dict[tuple[str, int], Site]
"""By name, and by where its command starts. One outside any command holds for them all."""


def lists_in(sites: Sequence[Site]) -> Lists:
    return {
        (_LLAMA if site.has_device_names else keys.name_of(site.key), site.command): site
        for site in sites
        if site.role in REWRITTEN and site.numbers
    }


def linked(sites: Sequence[Site], inherited: Lists) -> list[Site]:
    """The same sites, each `within` the list that it counts in."""
    lists = ChainMap(lists_in(sites), inherited)
    return [_within(site, lists) for site in sites]


def _within(site: Site, lists: Mapping[tuple[str, int], Site]) -> Site:
    name = keys.name_of(site.key)
    is_index = site.role in REWRITTEN or site.form == SHARES
    if name not in _OUTER or not is_index or (name == "device" and site.role != Role.GRANTED):
        return site
    outer_name, is_sure = _OUTER[name]
    inherited = site.within if site.within and keys.name_of(site.within.key) == outer_name else None
    outer = lists.get((outer_name, site.command)) or inherited or lists.get((outer_name, -1))
    if outer is None or not (site.numbers and outer.numbers):
        return site
    reads_as_inner = max(site.numbers) < len(outer.numbers) and not {*site.numbers} <= {*outer.numbers}
    role = Role.INDEX if site.role in REWRITTEN else site.role
    return site._replace(role=role, within=outer) if is_sure or reads_as_inner else site
