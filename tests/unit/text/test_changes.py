import pytest

from webhook.model.text.changes import NotEditableError, Splice, diff, spliced


def test_splices_apply_in_the_order_of_the_text_and_insertions_in_the_order_given():
    assert spliced("abc", [Splice(1, 2, "B"), Splice(1, 1, "z"), Splice(1, 1, "y")]) == "azyBc"


def test_splices_that_overlap_are_refused():
    with pytest.raises(NotEditableError):
        spliced("abc", [Splice(0, 2, ""), Splice(1, 3, "")])


def test_a_diff_ends_lines_only_where_patch_does():
    lines = list(diff("f", "a\fb\r\n1", "a\fb\r\n0\n"))

    assert lines[2:] == ["@@ -1,2 +1,2 @@", " a\fb\r", "-1", r"\ No newline at end of file", "+0"]
