import pytest
import yaml

from webhook.model.text import work
from webhook.model.text.documents import parse
from webhook.model.text.source import Source, SourceError, UnrenderedError
from webhook.model.text.walker import TooDeepError, TooManyAliasesError, Walker


def leaves(text, **limits):
    walker = Walker(text, **limits)

    def below():
        for node in walker.children():
            if isinstance(node, yaml.CollectionStartEvent):
                yield from below()
            else:
                yield node.start_mark.line + 1, text[node.start_mark.index : node.end_mark.index]

    return [leaf for _ in walker.documents() for leaf in below()]


def test_each_key_and_value_has_its_line_and_span_and_an_alias_is_not_expanded():
    assert leaves("é: &x [1]\n'b':\n- *x\n---\nc\n") == [(1, "é"), (1, "1"), (2, "'b'"), (3, "*x"), (5, "c")]


def test_the_first_node_below_the_depth_limit_is_named():
    assert leaves("[[\n1]]", deepest=2) == [(2, "1")]
    with pytest.raises(TooDeepError) as raised:
        leaves("[[\n1]]", deepest=1)
    assert raised.value.line == 2


def test_aliases_count_as_all_that_they_stand_for_in_each_document():
    text = "- &a [1, 2]\n- &b [*a, *a]\n- *b\n"  # 3 + 3 + 7 nodes

    assert len(leaves(f"{text}---\n{text}", most_aliased=13)) == 10
    with pytest.raises(TooManyAliasesError) as raised:
        leaves(text, most_aliased=12)
    assert raised.value.line == 3


def test_the_walk_stops_when_its_work_is_spent_and_reads_no_further():
    with work.Limit(100), pytest.raises(work.LimitError):
        leaves("- a\n" * 100 + "]")


def test_a_value_cannot_nest_past_the_limit_through_aliases():
    text = "- &a0 [1]\n" + "".join(f"- &a{level + 1} [*a{level}]\n" for level in range(200))

    with pytest.raises(SourceError, match="f:100: this nests more than 100 levels deep"):
        parse(Source("f", text))


def test_a_template_is_known_by_its_first_fault():
    with pytest.raises(UnrenderedError, match="f:1: "):
        parse(Source("f", "name: {{ name }}\n\n\n\n]\n"))
