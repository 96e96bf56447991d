import random

import pytest

from webhook.model.text.terminal import printable, wrapped


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[/x] naïve 摄像头 a\\b", "[/x] naïve 摄像头 a\\b"),
        ("a\x1b[2Jb\x9b\r\n", r"a\x1b[2Jb\x9b\r\n"),
        ("a\u202eb\u2028\ud800", r"a\u202eb\u2028\ud800"),
        ("  ::error::x", r"  :\:error::x"),
        ("std::vector ##[error]x ##vso[task.complete]", r"std::vector ##\[error]x ##vso\[task.complete]"),
    ],
)
def test_only_what_could_act_is_escaped(text, shown):
    assert printable(text) == printable(shown) == shown


def test_no_wrapped_line_is_too_wide_or_a_command():
    chance = random.Random(13)
    for _ in range(300):
        text = " ".join(chance.choices(["::error::", "\n::", "\x1b", "word", "x" * 30, "##[", "\xa0"], k=40))

        for line in wrapped(text, "  ", "    ").split("\n"):
            assert line.isprintable()
            assert len(line) <= 121  # an escape may be added after wrapping
            assert not line.lstrip().startswith("::")
            assert "##[" not in line
