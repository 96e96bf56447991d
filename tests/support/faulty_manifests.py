"""Seeded manifests with faults that `check --fix` can mend, typed in many styles, and their right values."""

import copy
import itertools
import json
import re
from dataclasses import dataclass, field

GPU = "nvidia.com/gpu"


@dataclass
class Case:
    typed: dict
    meant: dict
    words: set = field(default_factory=set)
    """A line may change only if it holds one of these."""

    def both(self, **fields):
        for container in (self.typed, self.meant):
            container.update(copy.deepcopy(fields))

    def differ(self, key, typed, meant, *words):
        self.typed[key] = typed
        self.meant.update({key: meant} if meant else {})
        self.words.update(words)


def _resources(rng, case):
    right, wrong = rng.choice(
        [
            ({GPU: 1}, {GPU: 1}),
            ({GPU: "1"}, {rng.choice(["nvidia.com/GPU", "nvidia.com/gpus", "nvidia/gpu"]): "1"}),
            (
                {"nvidia.com/mig-1g.10gb": 1},
                {rng.choice(["nvidia.com/mig-1g.10g", "nvidia.com/MIG_1g.10gb"]): 1},
            ),
            ({GPU: 1, "nvidia.com/gpumem": "4096"}, {GPU: 1, "nvidia.com/gpumem": "4Gi"}),
        ]
    )
    other = rng.choice([{}, {"memory": "2Gi"}])
    parts = rng.choice([["limits"], ["requests"], ["requests", "limits"]])
    typed, meant = (dict.fromkeys(parts, other | amounts) for amounts in (wrong, right))
    meant.setdefault("limits", right)
    case.differ("resources", typed, meant, "nvidia")


def _privileged(rng, case):
    kept = rng.choice([{}, {"runAsUser": 1000}])
    case.differ("securityContext", kept | {"privileged": True}, kept, "privileged", "securityContext")


def _variables(rng, case):
    kept = [
        {"name": f"V{number}", "value": rng.choice(["a # b", "3", "é: x"])}
        for number in range(rng.randrange(3))
    ]
    at = rng.randint(0, len(kept))
    fault, right = rng.choice(
        [
            ({"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}, []),
            ({"name": "GPU_ID", "value": "3"}, [{"name": "GPU_ID", "value": "0"}]),
        ]
    )
    typed, meant = (kept[:at] + each + kept[at:] for each in ([fault], right))
    case.differ("env", typed, meant, "env", "NVIDIA_VISIBLE", "all", '"3"', "'3'")


def _command(rng, case):
    dash = rng.choice(["--", "–"])
    words, right = (
        ["python", "run.py", f"{each}gpu-id", index] for each, index in ((dash, "3"), ("--", "0"))
    )
    if rng.random() < 0.5:
        words, right = (["sh", "-c", f"echo 'it is 3' \"é\"\n{' '.join(each)}\n"] for each in (words, right))
    case.differ("command", words, right, "gpu-id", '"3"', "'3'")


def _container(rng, name):
    case = Case({}, {})
    case.both(name=name, image="example.com/app:1")
    _resources(rng, case)
    for fault in rng.sample([_privileged, _variables, _command], rng.randint(0, 3)):
        fault(rng, case)
    case.typed = dict(rng.sample(list(case.typed.items()), len(case.typed)))
    return case


def _holder(kind, name, containers):
    holder = {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"containers": containers},
    }
    if kind == "Deployment":
        template = {"metadata": {"labels": {"app": name}}, "spec": holder["spec"]}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        holder |= {"apiVersion": "apps/v1", "spec": spec}
    return holder


class Typist:
    """Writes YAML as different people do."""

    def __init__(self, rng):
        self.rng = rng
        self.step = " " * rng.choice([2, 4])
        self.list_step = rng.choice(["", self.step])
        self.flow = rng.choice([0, 0, 0.3])
        self.comments = (f"# note {number}: gpu 3 – “é”" for number in itertools.count())

    def scalar(self, value):
        styles = [json.dumps(value, ensure_ascii=self.rng.random() < 0.5)]
        if isinstance(value, str) and "\n" not in value:
            styles.append("'" + value.replace("'", "''") + "'")
            styles += [value] * 4 * bool(re.fullmatch(r"(?:[A-Za-z–]|--|4G|2G)[\w./-]*", value))
        return self.rng.choice(styles)

    def inline(self, value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.scalar(k)}: {self.inline(v)}" for k, v in value.items()) + "}"
        return f"[{', '.join(map(self.inline, value))}]" if isinstance(value, list) else self.scalar(value)

    def lines(self, value):
        pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
        for position, (key, item) in enumerate(pairs):
            lead = "-" if key is None else f"{self.scalar(key)}:"
            comment = f"  {next(self.comments)}" if self.rng.random() < 0.1 and position else ""
            if position and self.rng.random() < 0.1:
                yield self.rng.choice(["", next(self.comments)]) if key != "name" else ""
            if isinstance(item, str) and "\n" in item and self.rng.random() < 0.7:
                yield from (f"{lead} |", *(f"  {line}" for line in item.splitlines()))
            elif not isinstance(item, dict | list) or self.rng.random() < self.flow:
                yield f"{lead} {self.inline(item)}{comment}"
            elif key is None:
                first, *rest = self.lines(item)
                yield from (f"- {first}", *(f"  {line}".rstrip() for line in rest))
            else:
                step = self.step if isinstance(item, dict) else self.list_step
                yield from (lead + comment, *(f"{step}{line}".rstrip() for line in self.lines(item)))


@dataclass
class FaultyFile:
    text: str
    encoding: str
    meant: list
    words: set


def faulty_file(rng, name="p"):
    typed, meant, words = [], [], set()
    for number in range(rng.randint(1, 2)):
        kind = rng.choice(["Pod", "Deployment"])
        cases = [_container(rng, f"c{index}") for index in range(rng.randint(1, 2))]
        typed.append(_holder(kind, f"{name}-{number}", [case.typed for case in cases]))
        meant.append(_holder(kind, f"{name}-{number}", [case.meant for case in cases]))
        words.update(*(case.words for case in cases))
    if rng.random() < 0.15:
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": typed}, indent=rng.choice([None, 2]))
        words = None
    else:
        typist = Typist(rng)
        text = "\n---\n".join("\n".join(typist.lines(each)) for each in typed) + "\n"
    mark, encoding = rng.choice([("", "utf-8"), ("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le")])
    return FaultyFile(mark + text.replace("\n", rng.choice(["\n", "\r\n"])), encoding, meant, words)
