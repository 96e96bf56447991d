"""INI files such as DeepStream's, and .env and .properties files, which are INI without groups."""

import re

from webhook.analysis.indices.sites import Field, sibling_key, syntax_error
from webhook.model.text import work

_END = r"[^\S\r\n]*+(?:[#;][^\r\n]*+)?(?![^\r\n])"
_LINE = re.compile(
    rf"""\s*+(?:
      (?:[#;!]|//)[^\r\n]*+
    | \[(?P<group>[^\r\n\]]*+)\]{_END}
    | (?:export[ \t]++)?(?P<key>[^\s=:\[#](?:[^\s=:]|[ ](?=\w))*+)[^\S\r\n]*+
      (?: [=:][^\S\r\n]*+
          (?: (?P<closed>"(?:[^"\\]++|\\[\s\S])*+"|'[^']*+'|\[[^\[\]]*+\]){_END}
            | (?P<open>(?:\\\r?\n|[^\r\n])*+(?:\r?\n[ \t]++[^\s=:#;\[][^\r\n=:]*+(?![^\r\n]))*+) )
        | (?![^\r\n]) )
    | \Z )""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"(?<=\s)[#;]|(?<=[0-9])#|^#")


def fields(text: str) -> list[Field]:
    found = []
    group: tuple[str, ...] = ()
    siblings: dict[str, str] = {}
    position = 0
    while position < len(text):
        work.spend(3)
        line = _LINE.match(text, position)
        is_bare = line and line.lastgroup == "key"  # a switch such as `skip-networking`
        if line is None or (is_bare and " " in line["key"]):
            start = len(text) - len(text[position:].lstrip())
            raise syntax_error(text, start, "INI", "expected [group], key=value or a comment")
        position = line.end()
        if line["group"] is not None:
            group, siblings = (line["group"],), {}
        elif line["key"] and not is_bare:
            start, end = line.span("closed" if line["closed"] else "open")
            if not line["closed"] and (comment := _COMMENT.search(text[start:end])):
                end = start + comment.start()
            siblings[sibling_key(line["key"])] = text[start:end].strip()
            found.append(Field((*group, *line["key"].rsplit(".", 8)), ((start, end),), siblings))
    return found
