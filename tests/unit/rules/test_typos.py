import pytest

from tests.support.builders import Answer, container, pod


@pytest.mark.parametrize(
    ("key", "value", "ending"),
    [
        ("gpu-warden.io/config-file", "/a", "did you mean gpu-warden.io/config-files?"),
        ("gpuwarden.io/index-keys", "card", "did you mean gpu-warden.io/index-keys?"),
        ("gpu-warden.io/mode", "off", "only the Namespace's label of that name sets the mode"),
        ("gpu-warden.io/skip", "true", "gpu-warden.io/index-keys, gpu-warden.io/ignore"),
        ("gpu-warden.io/ignore", "gpu-fit, gpufit", "cannot silence gpufit; did you mean gpu-fit?"),
    ],
)
def test_an_annotation_without_effect_draws_a_warning(key, value, ending):
    answer = Answer(pod(container(), annotations={key: value}))

    assert answer.told == [("unknown-annotation", "warn")]
    assert answer.messages[0].endswith(ending)


@pytest.mark.parametrize(
    "key", ["gpu-warden.io/index-keys", "gpu-warden.io/changes", "example.com/gpu-warden"]
)
def test_a_known_or_foreign_annotation_draws_none(key):
    assert Answer(pod(container(), annotations={key: "card"})).told == []


def labelled(value, **labels):
    metadata = {"name": "team", "labels": {"gpu-warden.io/mode": value, **labels}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def test_a_label_that_names_no_mode_warns_when_it_is_set():
    assert Answer(labelled("strcit"), old=labelled("warn")).messages == [
        '[mode-label] gpu-warden.io/mode is "strcit", which is no mode, so this namespace is in enforce; '
        'did you mean "strict"?'
    ]
    assert Answer(labelled("strcit", team="a"), old=labelled("strcit")).messages == []


@pytest.mark.parametrize("value", ["warn", "Strict", "ENFORCE", "off", "false", "disabled"])
def test_each_spelling_that_counts_is_quiet(value):
    assert Answer(labelled(value)).messages == []
