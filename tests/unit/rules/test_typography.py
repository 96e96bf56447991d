import pytest

from tests.support.builders import Answer, gpu_pod


def test_curly_quotes_draw_one_warning_for_a_container():
    answer = Answer(gpu_pod(command=["“/bin/sh”", "‘-c’"], env={"WORKERS": "“2″"}))

    assert answer.messages == [
        '[curly-quotes] container "app": typographic (curly) quotes become part of the value in command[0] '
        'and 2 more; type straight quotes (")'
    ]


@pytest.mark.parametrize("fields", [{"args": ["say “hello”"]}, {"env": {"MOTTO": "“less is more”"}}])
def test_a_quotation_is_no_slip(fields):
    assert Answer(gpu_pod(**fields)).messages == []
