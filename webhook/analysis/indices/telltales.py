"""The finder's first step: a text without any of these words holds no site.

They follow from the keys and the catalog, so a new entry there needs none here.
"""

import re
from collections.abc import Iterable, Iterator

from webhook.analysis.commands import catalog
from webhook.analysis.indices import keys


def _without_a_stem(names: Iterable[str]) -> list[str]:
    return [name for name in names if not any(stem in name for stem in keys.STEMS)]


def _of_app(app: catalog.App) -> Iterator[str]:
    flags = _without_a_stem(app.naming)
    if app.telltales or app.images:  # its program may be out of sight
        yield from (f"-{keys.words(flag)[0]}" for flag in flags)
    elif flags:
        yield from (program.partition(" ")[0] for program in app.programs)


def _of_key(key: str) -> str:
    """It may be spelt with dashes, underscores or capitals, so its last long word stands for it."""
    words = keys.words(key)
    return next((word for word in reversed(words) if len(word) > 4), words[0])


_KEYS = _without_a_stem((*keys.VISIBLE_LISTS, *keys.COUNTS, keys.TILE_LIST, *catalog.BY_OWN_KEY))
_OF_APPS = [word for app in catalog.APPS for word in _of_app(app)]
_ALL = list(dict.fromkeys([*keys.STEMS, *sorted({*keys.REFERENCES, *map(_of_key, _KEYS), *_OF_APPS})]))
# Two letters are part of too many words, as `tp` is of `http`. A word that holds another adds nothing.
_SHORT = re.compile("|".join(f"{word}(?<![a-z]{word})" for word in _ALL if len(word) <= 2))
_LONG = [word for word in _ALL if len(word) > 2]
_WORDS = [word for word in _LONG if not any(other in word for other in _LONG if other != word)]


def found_in(name: str, text: str, declared: tuple[str, ...] = ()) -> bool:
    """`declared` are the user's own keys, with which every text is searched."""
    lower = f"{name} {text}".lower()
    return bool(declared or any(map(lower.__contains__, _WORDS)) or _SHORT.search(lower))
