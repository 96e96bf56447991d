"""How `explain` and `doctor` print a cause and its fix."""

from collections.abc import Iterable

from webhook.model.text.terminal import BOLD, styled, wrapped

_INDENT = 11


def print_field(heading: str, text: str, style: int = BOLD) -> None:
    paragraph = wrapped(text, heading.ljust(_INDENT), " " * _INDENT)
    print(styled(paragraph[:_INDENT], style) + paragraph[_INDENT:])


def print_fields(fields: Iterable[tuple[str, str | None]]) -> None:
    """Paragraphs under short headings. An empty one is left out."""
    for heading, text in fields:
        if text:
            print_field(f"{heading}:", text)
