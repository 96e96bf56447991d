import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.model.text.encoding import MARK, decode

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
CHARACTERS = st.characters(codec="utf-8", exclude_characters="\0")


@seeded
@given(st.text(CHARACTERS), st.integers(1, 40))
def test_valid_utf_8_always_reads_as_utf_8(text, repeats):
    decoded = decode((text * repeats).encode())

    assert (decoded.encoding, decoded.mark + decoded.text) == ("utf_8", text * repeats)


@seeded
@given(st.binary())
def test_whatever_is_read_is_saved_as_the_same_bytes(data):
    decoded = decode(data)

    assert decoded.encode(decoded.text) == data if decoded else b"\0" in data


@pytest.mark.parametrize("mark", ["", MARK])
@pytest.mark.parametrize("encoding", ["utf_8", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"])
def test_an_edit_keeps_the_encoding_and_the_mark(encoding, mark):
    text = "# café 显卡\r\ngpu-id=3\r\n"

    decoded = decode((mark + text).encode(encoding))

    assert decoded.text == text
    assert decoded.encode(text.replace("3", "0")) == (mark + text.replace("3", "0")).encode(encoding)


@pytest.mark.parametrize(
    ("comment", "encoding"), [("café –", "cp1252"), ("显卡编号设置", "gbk"), ("設定　", "shift_jis")]
)
def test_ascii_stays_readable_in_any_8_bit_encoding(comment, encoding):
    assert decode(f"# {comment} \ngpu-id=3\n".encode(encoding)).text.endswith("\ngpu-id=3\n")


def test_a_binary_file_is_no_text():
    assert decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01") is None
