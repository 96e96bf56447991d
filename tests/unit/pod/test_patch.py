import random

import pytest

from webhook.model.pod.finding import Action, Edit
from webhook.model.pod.patch import applied, assemble


def edited(document, *edits):
    return applied(document, assemble(document, edits))


def test_missing_and_null_parents_are_created_once():
    result = edited(
        {"a": None},
        Edit(Action.SET, ("a", "b", "x/y~"), 1),
        Edit(Action.SET, ("a", "b", "z"), 2),
        Edit(Action.APPEND, ("a", "list"), 3),
        Edit(Action.INSERT, ("new", 0), 4),
        Edit(Action.INSERT, ("new", 0), 5),
    )

    assert result == {"a": {"b": {"x/y~": 1, "z": 2}, "list": [3]}, "new": [4, 5]}


def test_positions_are_those_of_the_original_whatever_the_order_of_edits():
    rng = random.Random(1)
    for _ in range(300):
        size = rng.randint(1, 12)
        document = {"items": [{"env": [index, "old"]} for index in range(size)]}
        edits, expected = [], []
        for index in range(size):
            if rng.random() < 0.3:
                edits.append(Edit(Action.INSERT, ("items", index), f"before {index}"))
                expected.append(f"before {index}")
            if rng.random() < 0.3:
                edits.append(Edit(Action.REMOVE, ("items", index)))
                continue
            env = ("items", index, "env")
            edits += [
                Edit(Action.REMOVE, (*env, 0)),
                Edit(Action.SET, (*env, 1), "new"),
                Edit(Action.APPEND, env, index),
            ]
            expected.append({"env": ["new", index]})
        rng.shuffle(edits)

        assert edited(document, *edits) == {"items": expected}


def test_two_rules_may_remove_the_same_item():
    assert edited({"a": [1, 2]}, Edit(Action.REMOVE, ("a", 0)), Edit(Action.REMOVE, ("a", 0))) == {"a": [2]}


@pytest.mark.parametrize("empty", ["", 0, False, [], {}])
def test_an_empty_parent_of_any_type_is_replaced(empty):
    edits = (
        Edit(Action.SET, ("map", "a"), 1),
        Edit(Action.APPEND, ("list",), 2),
        Edit(Action.SET, ("items", 0, "b"), 3),
    )

    result = edited({"map": empty, "list": empty, "items": [empty]}, *edits)

    assert result == {"map": {"a": 1}, "list": [2], "items": [{"b": 3}]}
