"""The one model of what a container runs."""

from functools import partial

import pytest

from tests.support.builders import Answer, container, gpu_pod
from webhook.analysis.commands import command_lines, shell
from webhook.analysis.commands.catalog import VLLM, Kind
from webhook.analysis.commands.command_lines import handlers_of, startup_of
from webhook.model.pod.model import CONTAINER, Container
from webhook.model.text import work


def built(**fields):
    return Container(container(**fields), CONTAINER, ())


def test_each_program_has_its_arguments_variables_and_place():
    script = 'export A=1\nssh other run\nB=2 uv run vllm serve "$MODEL" -tp $(TP)'
    line = startup_of(built(command=["sh", "-c"], args=[script], env={"MODEL": "m", "TP": "2"}))

    (inner,) = line.parsed.program.scripts.values()
    (call,) = line.calls

    assert [each.kind for each in inner.programs] == [Kind.ASSIGNS, Kind.ELSEWHERE, Kind.WORKS]
    assert (call.app, call.arguments) == (VLLM, ["m", "-tp", "2"])
    assert call.variables == {"MODEL": "m", "TP": "2", "A": "1", "B": "2"}
    written = [line.source[inner.start + start : inner.start + end] for start, end in call.command.words]
    assert written[call.name_at :] == ["vllm", "serve", '"$MODEL"', "-tp", "$(TP)"]


def test_a_script_that_a_variable_writes_has_no_place():
    line = startup_of(built(command=["sh", "-c", "$(RUN)"], env={"RUN": "cd /app; serve"}))

    assert [each.name for each in line.calls] == ["serve"]
    assert [each.start for each in line.parsed.program.scripts.values()] == [None]


@pytest.mark.parametrize("fields", [{"command": ["a", ""], "args": ["", "b"]}, {"args": ["a", "", "", "b"]}])
def test_the_spans_of_command_and_args_count_in_one_text(fields):
    line = startup_of(built(**fields))

    assert [line.source[slice(*word)] for word in line.parsed.program.command.words] == ["a", "", "", "b"]
    assert command_lines.split(line.source) == [fields.get("command", [""]), fields["args"]]


def test_probes_and_hooks_are_known_by_their_field_and_only_a_probe_is_filled_in():
    action = {"exec": {"command": ["nvidia-smi", "-i", "$(CARD)"]}}
    app = built(
        env={"CARD": "3"},
        livenessProbe=action,
        readinessProbe={"httpGet": {"port": 80}},
        lifecycle={"preStop": action},
    )

    found = {path: line.calls[0].arguments for path, line in handlers_of(app).items()}

    assert found == {
        ("livenessProbe", "exec", "command"): ["-i", "3"],
        ("lifecycle", "preStop", "exec", "command"): ["-i", "$(CARD)"],
    }
    assert startup_of(app).text == ""


def test_one_parse_serves_the_index_finder_and_the_other_rules(monkeypatch):
    parsed, parse = [], shell.commands
    monkeypatch.setattr(shell, "commands", lambda script: parsed.append(script) or parse(script))
    script = "vllm serve only-here -tp $(TP) --device-ids 3"

    answer = Answer(gpu_pod(command=["sh", "-c", script], env={"TP": "2"}))

    assert {"gpu-count", "gpu-indices"} <= {finding.rule for finding in answer.verdict.findings}
    assert parsed == [script]


def parsed_within(steps, **fields):
    limit = work.Limit(steps)
    with limit:
        return startup_of(built(**fields)).parsed, steps - limit.left


def test_a_remembered_parse_costs_the_same_steps_and_meets_the_same_limit():
    command = ["sh", "-c", "cd /remembered && vllm serve m"]
    first, steps = parsed_within(1000, command=command)

    again, steps_again = parsed_within(steps, command=command)

    assert again is first
    assert steps_again == steps
    assert parsed_within(steps - 1, command=command)[0] is None


def test_the_same_words_are_parsed_anew_with_other_variables_or_another_image():
    def call(image, size):
        return parsed_within(1000, image=image, args=["-tp", "$(TP)"], env={"TP": size})[0].calls[0]

    assert call("vllm/vllm-openai", "2").size.gpus == 2
    assert call("vllm/vllm-openai", "4").size.gpus == 4
    assert call("example.com/app", "4").app is None


def test_a_parse_that_holds_much_memory_is_not_remembered():
    fields = {"command": ["serve"], "env": {"LARGE": "x" * 100_000}}

    assert parsed_within(1000, **fields)[0] is not parsed_within(1000, **fields)[0]


def test_a_full_memo_starts_again():
    memo, parsed = work.Memo(64), []
    with work.Limit(1):
        for key in [*range(64), 0, 64, 0]:
            memo.result(key, partial(parsed.append, key), lambda *_: 1)

    assert parsed == [*range(65), 0]


def test_a_wrong_type_in_a_hook_is_the_pods_fault():
    hook = {"postStart": {"exec": {"command": ["sleep", 5]}}}

    answer = Answer(gpu_pod(securityContext={"privileged": True}, lifecycle=hook))

    assert answer.told == [("malformed-pod", "deny")]
