"""The shell parser, with Bash as the judge. SHELL_SCRIPTS=20000 makes a long run of it."""

import os
import random
import subprocess

import pytest

from tests.support.indices.running import remapped
from webhook.analysis.commands import shell

SCRIPTS = int(os.environ.get("SHELL_SCRIPTS", "150"))
# Each is valid by itself, and prints any index that it holds as mere text.
NEIGHBOURS = [
    r"echo $'it\'s'",
    "echo 'done'",
    r"echo 'a\'",
    'echo "it\'s $(echo "a ) b")"',
    r'echo "\"" \" \; \#',
    "echo a#b ${#HOME} $# '#' ${NONE:-'}'} ${NONE:-${ALSO:-x y}}",
    "echo {é} {\U0010ffff 显卡",
    "echo `echo a` `echo b`",
    "echo $((1 << 2)) $(( (1+2) * 3 ))",
    "((n = (1 + 1) << 2))",
    "A=1 B=2",
    'x=$(case a in a) echo "it\'s";; esac)',
    "A=(a # it's\n b)",
    "((echo a); echo b)",
    '{ echo "cat <<EOF" # it\'s\n}',
    "{ cat 0<<E'O'F\nit's\nEOF\n}",
    "A=(a 'b c' \")\")",
    "echo a | cat | cat",
    "echo a |\n cat |& cat",
    "echo a >| /dev/null 2>&1 b",
    'cat <<< "it\'s"',
    'cat <(echo "a\'b")',
    "[[ a =~ ^(a|b)$ ]]",
    "[ a == a ]",
    "test 1 -lt 2",
    "case b in a|b) echo 'x';; *) echo y;; esac",
    'f() { echo "\'"; }',
    "for ((i = 0; i < 1; i++)); do echo $i; done",
    "echo a \\\n  b",
    "{ echo a # it's a comment \\\n}",
    "{ echo a # cat <<EOF\n}",
    "{ cat <<END-TEXT\nit's text\nEND-TEXT\n}",
    "{ cat <<'EOF'|cat\n\"$(\nEOFX\nEOF\n}",
    "{ cat <<EOF>/dev/null\nit's\nEOF\n}",
    "{ cat <<-\\EOF; echo a\n\tit's\n\tEOF\n}",
    "{ cat <<A <<B\n'\nA\n\"\nB\n}",
    "x=$(cat <<EOF\nit's\nEOF\n)",
]
RUNS = [
    "run --gpu-id 3",
    "run 2>&1 --gpu-id=3",
    "A='a b' run \\\n --gpu-id \\\n \"3\"",
    "run --gpu-id 3 2>&1 | cat",
    "(run --gpu-id 3)",
    "{ run --gpu-id 3; }",
    "if true; then run --gpu-id 3; fi",
    "for i in a; do run --gpu-id 3; done",
    "case a in b|a) run --gpu-id 3;; esac",
    "g() { run --gpu-id 3; }; g",
    "function h { run --gpu-id 3\n}; h",
    "! ! run --gpu-id 3",
    'y=$(run --gpu-id 3); echo "$y"',
    "eval 'run --gpu-id 3'",
    "{ run --gpu-id 3 <<EOF &\nit's\nEOF\nwait; }",
]
JOINTS = ["\n", "\n", "; ", " && ", " &&\n", "\n\n\\\n"]


def bash(script):
    program = 'run() { echo "ran on ${*: -1}"; }\n' + script
    result = subprocess.run(["bash", "-c", program], capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout.replace("--gpu-id=", "")


def test_each_command_that_bash_runs_is_rewritten_and_nothing_else():
    rng = random.Random(11)
    for _ in range(SCRIPTS):
        parts = [*rng.choices(NEIGHBOURS, k=4), *rng.choices(RUNS, k=2)]
        rng.shuffle(parts)
        script = "".join(part + rng.choice(JOINTS) for part in parts) + "true"
        printed = bash(script)

        result, decision = remapped("run.sh", script)

        assert printed.count("ran on 3") == 2
        assert (bash(result), decision.doubts) == (printed.replace("ran on 3", "ran on 0"), []), script


@pytest.mark.parametrize(
    "script",
    [
        r"echo $'it\'s'; python train.py --gpu-id 3; echo 'done'",
        "cat <<END-TEXT\nit's\nEND-TEXT\npython train.py --gpu-id 3\necho 'done'",
    ],
)
def test_a_quote_in_text_hides_no_command(script):
    assert remapped("run.sh", script)[0] == script.replace("3", "0")


def test_a_script_nested_beyond_the_limit_still_draws_a_warning():
    script = "$(" * 100 + "run --gpu-id 3" + ")" * 100

    result, decision = remapped("run.sh", script)

    assert result == script
    assert [doubt.site.numbers for doubt in decision.doubts] == [[3]]


def test_no_text_crashes_the_parser_or_gives_words_that_overlap():
    rng = random.Random(13)
    pieces = [
        *"\"'\\`$(){}[]<>|&;#=!*\n\t\r\0 a1é\U0010ffff\udc80",
        "<<",
        "EOF",
        "$(",
        "${",
        "case ",
        " in ",
        "if ",
    ]
    for _ in range(10 * SCRIPTS):
        script = "".join(rng.choices(pieces, k=rng.randint(1, 60)))

        edges = [edge for command in shell.commands(script) for word in command.words for edge in word]

        assert edges == sorted(edges), script
        assert max(edges, default=0) <= len(script)
