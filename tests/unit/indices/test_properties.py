"""Seeded properties of the map and the splice, and a short run of the fuzzer's checks."""

import configparser
import json
import random
import tomllib

import pytest
import yaml

from tests.support.indices import fuzz
from tests.support.indices.running import Admission, app, pod, remapped


def expected_map(numbers, gpus):
    distinct = sorted(set(numbers))
    return {n: n if max(distinct) < gpus else distinct.index(n) % gpus for n in distinct}


def document(one, several, device):
    model = {"gpu_id": one, "gpu_ids": several, "device": f"cuda:{device}", "gpus": 3, "engine": "net_gpu3"}
    return {"model": model, "camera": {"device": 3}}


def as_lines(tree):
    groups = (
        f"[{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())
        for name, keys in tree.items()
    )
    return "\n".join(groups)


def from_ini(text):
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return {
        name: {key: json.loads(value) for key, value in parser[name].items()} for name in parser.sections()
    }


@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("a.json", json.dumps, json.loads),
        ("a.json", lambda tree: json.dumps(tree, indent=2), json.loads),
        ("a.yaml", yaml.safe_dump, yaml.safe_load),
        ("a.yaml", lambda tree: yaml.safe_dump(tree, default_flow_style=True, width=1000), yaml.safe_load),
        ("a.toml", as_lines, tomllib.loads),
        ("a.ini", as_lines, from_ini),
    ],
)
def test_the_result_is_what_the_formats_own_writer_gives_for_the_mapped_indices(name, write, read):
    rng = random.Random(3)
    for _ in range(150):
        gpus, top = rng.randint(1, 4), rng.choice([4, 8, 12])
        one, several, device = (
            rng.randrange(top),
            rng.sample(range(top), rng.randint(1, 4)),
            rng.randrange(top),
        )
        new = expected_map([one, *several, device], gpus)
        expected = document(new[one], list(dict.fromkeys(new[n] for n in several)), new[device])

        result, _ = remapped(name, write(document(one, several, device)), gpus)

        assert (result, read(result)) == (write(expected), expected)
        assert remapped(name, result, gpus)[0] == result


def test_a_second_admission_pass_changes_nothing():
    rng = random.Random(5)

    def some():
        return ",".join(map(str, rng.sample(range(6), rng.randint(1, 3))))

    patched = 0
    for _ in range(400):
        env = dict(rng.sample([("CUDA_VISIBLE_DEVICES", some()), ("GPU_IDS", some()), ("A", "b")], 2))
        prefix = rng.choice(
            [
                "",
                f"ROCR_VISIBLE_DEVICES={some()} ",
                f"CUDA_VISIBLE_DEVICES={some()} ",
                f"export CUDA_VISIBLE_DEVICES={some()}; ",
            ]
        )
        script = f"{prefix}a --device cuda:{rng.randrange(4)}; b --gpu-ids {some()}"
        keys = [
            ("a.yaml", f"gpu_ids: [{some()}]"),
            ("a.env", f"CUDA_VISIBLE_DEVICES={some()}"),
            ("a.sh", f"CUDA_VISIBLE_DEVICES={some()} c --gpu-id {rng.randrange(4)}; d --gpu-ids {some()}"),
            ("MAIN_GPU", str(rng.randrange(4))),
            ("ARGS", f"--gpu-ids {some()}"),
        ]
        config_maps = {"c": dict(rng.sample(keys, rng.randint(1, 3)))}
        sources = [{"configMapRef": {"name": "c"}}]
        container = app(rng.randint(1, 4), env=env, args=["-c", script], envFrom=sources, mounts={"/c": "c"})
        first = Admission(pod(container, volumes={"c": {"configMap": {"name": "c"}}}), config_maps)
        patched += bool(first.init)

        assert Admission(first.pod, config_maps).verdict.patch == [], (container, config_maps)
    assert patched > 100


def test_a_list_counts_within_another_across_variables_and_arguments():
    env = {"HIP_VISIBLE_DEVICES": "0,1", "ROCR_VISIBLE_DEVICES": "1,3"}
    amd = Admission(pod(app(resources={"limits": {"amd.com/gpu": 2}}, env=env)))
    llama = Admission(pod(app(2, env={"LLAMA_ARG_DEVICE": "CUDA2,CUDA3"}, args=["--main-gpu", "1"])))

    assert [amd.env[name] for name in env] == ["0,1", "0,1"]
    assert (llama.env["LLAMA_ARG_DEVICE"], llama.app["args"]) == ("CUDA0,CUDA1", ["--main-gpu", "1"])


def test_mutated_samples_never_crash_and_only_their_indices_change():
    rng = random.Random(7)
    seeds = list(fuzz.seeds())
    pieces = [b"", *(bytes([c]) for c in b"\"'\\[]{}(),:=#-&*!|$<; \t\r\n37"), b"\xe9", b"gpu_ids", b"cuda:2"]
    for _ in range(6000):
        data = bytearray(rng.choice(seeds))
        data[0] += len(fuzz.NAMES) * rng.randrange(3)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(1, len(data) + 1)
            data[at : at + rng.choice([0, 0, 1, 3])] = rng.choice(pieces)

        fuzz.check(bytes(data))
