"""Indices in text that we do not parse, such as a Python script. They are reported and never rewritten."""

import re
from itertools import islice

from webhook.analysis.indices.sites import MAX_INDICES, Entry, Role, Site
from webhook.model.text import work

_MENTION = re.compile(
    r"""(?:^|(?<=\s))(?:\#|//)[^\r\n]*
    | (?<![\w/])(?P<device>cuda):(?P<number>[0-9])(?![\w]|\.[0-9])
    | (?-i:=(?P<name>CUDA)(?P<named>[0-9])\b)
    | (?<![a-z0-9])(?<!noset_)
      (?P<key>(?:cuda|hip|rocr)_visible_devices|gpu[-_]?(?:ids?|index)|cuda[-_]device(?:[-_]id)?|main[-_]gpu
        |(?<!_)(?:gpus|devices|device_ids|gpu_list)(?=["']?[ ]{0,8}[=:][ ]{0,8}(?:[\[(]|["'][0-9]{1,2},))
        |hwaccel_device|(?:set_device|\.cuda)(?=\())
      [\]"'\\]{0,3}[ \t]{0,8}(?:[=:(>,]|[ \t])(?:\(int\))?[ \t\["'\\(]{0,8}
      (?P<numbers>[0-9]{1,3}(?:,[ ]?[0-9]{1,3}){0,63})(?![\w.])""",
    re.VERBOSE | re.IGNORECASE,
)
# After a plain word, as in "failed on cuda:3", a device is part of a message.
_PROSE = re.compile(r"(?<![\w./-])[A-Za-z]+ \Z")
_LONGEST_WORD = 24


def sites(text: str, offset: int, within: Site | None) -> list[Site]:
    work.spend(len(text) // 3)
    found = []
    for match in islice((match for match in _MENTION.finditer(text) if match.lastgroup), MAX_INDICES):
        if match["device"] and _PROSE.search(text, max(0, match.start() - _LONGEST_WORD), match.start()):
            continue
        span = (match.start() + offset, match.end() + offset)
        numbers = match["number"] or match["named"] or match["numbers"]
        entries = tuple(Entry(int(number), span, span) for number in numbers.split(","))
        found.append(
            Site(
                match["device"] or match["name"] or match["key"], Role.OPAQUE, span[0], entries, within=within
            )
        )
    return found
