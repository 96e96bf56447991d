"""The error that a person is meant to read."""

from typing import Self


class UserError(Exception):
    """Names a cause and its fix. The command line prints it as one line, escaped, and exits 2.

    Further lines, such as the end of a log, go in `with_details`.
    """

    def with_details(self, text: str) -> Self:
        self.add_note(text)
        return self
