"""Each format changes its indices and nothing else."""

import codecs

import pytest

from tests.support.indices.running import remapped
from tests.support.indices.samples import FILES, LOOKALIKES, SCRIPTS, after, before
from webhook.analysis.indices.sites import MAX_BYTES, ConfigError, Role

SAMPLES = [*FILES.items(), *(("run.sh", script) for script in SCRIPTS)]


@pytest.mark.parametrize(("name", "sample"), SAMPLES)
def test_exactly_the_indices_change(name, sample):
    result, decision = remapped(name, before(sample))

    assert result == after(sample)
    assert decision.doubts == []


@pytest.mark.parametrize("name", LOOKALIKES)
def test_counts_and_cameras_stay_without_a_word(name):
    result, decision = remapped(name, LOOKALIKES[name])

    assert (result, decision.doubts) == (LOOKALIKES[name], [])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        (b"", "latin-1"),
        (b"", "utf-16-le"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
def test_encoding_and_line_ends_survive(mark, codec, newline):
    def saved(text):
        return mark + f"{text}\n# café\n".replace("\n", newline).encode(codec, "ignore")

    for name, sample in SAMPLES:
        assert remapped(name, saved(before(sample)))[0] == saved(after(sample)), name


@pytest.mark.parametrize(
    ("name", "text", "role"),
    [
        ("a.yaml", "device: 1\n", Role.UNSURE),
        ("a.yaml", "gpu: 2\n", Role.UNSURE),
        ("a.yaml", "devices: '2'\n", Role.UNSURE),
        ("a.yaml", "devices: [1, 2]\nfps: 30\n", Role.UNSURE),
        ("a.yaml", "base: cuda:12\n", Role.UNSURE),
        ("a.json", '{"device_id": 3}', Role.UNSURE),
        ("a.yaml", "gpus: [1, 2, 4, 8]\n", Role.UNSURE),
        ("a.yaml", "device_map: {front: 2}\n", Role.UNSURE),
        ("a.yaml", "use_gpu_id: 2\n", Role.UNSURE),
        ("a.sh", "watch.py --model yolo --device 1", Role.UNSURE),
        ("a.sh", "convert.py --with ffmpeg --gpu 2", Role.UNSURE),
        ("a.sh", 'check"run --gpu-id 3"', Role.OPAQUE),
        ("a.sh", "demo --backend cuda --device 1", Role.UNSURE),
        ("a.sh", "N=3\nrun --gpu-id $N --shard $N", Role.UNSURE),
        ("a.sh", "for n in 2 3; do CUDA_VISIBLE_DEVICES=$n run; done", Role.UNSURE),
        ("a.sh", "sed -i s/x/gpu-id=3/ a.txt", Role.OPAQUE),
        ("a.sh", "echo gpu-id=3 >> a.txt", Role.OPAQUE),
        ("a.sh", "python -c 'import torch; torch.cuda.set_device(2)'", Role.OPAQUE),
        ("a.sh", "python - <<EOF\ngpu_id = 2\nEOF\n", Role.OPAQUE),
        ("a.py", "model.to('cuda:1')\n", Role.OPAQUE),
        ("a.py", "os.system('run --text-device cuda:1')\n", Role.OPAQUE),
        ("a.py", "os.system('python train.py cuda:1')\n", Role.OPAQUE),
        ("a.py", "os.environ['CUDA_VISIBLE_DEVICES'] = '2,3'\n", Role.OPAQUE),
        ("a.py", "class Train:\n    gpus = [2, 3]\n", Role.OPAQUE),
        ("a.sh", "gpus='0,1 2,3'\nfor g in $gpus; do echo $g; done", Role.OPAQUE),
        ("a.sh", "llama-server -ot '[.]exps=CUDA2'", Role.OPAQUE),
        ("a.sh", "run --gpu_id 012", Role.UNSURE),
        ("a.sh", "run --gpu_id 23", Role.UNSURE),
        ("a.sh", "run --start-gpu-id 2", Role.UNSURE),
        ("a.sh", "run --base-gpu-id 2 --tp $TP", Role.UNSURE),
        ("a.sh", "solve -mg 3 gpu", Role.UNSURE),
        ("a.sh", "next_gpu_id=3; echo $next_gpu_id", Role.UNSURE),
        ("a.sh", "ffmpeg -hwaccel vulkan -hwaccel_device 1", Role.UNSURE),
        ("a.yaml", "gpus: [4, 4]\n", Role.UNSURE),
        ("a.yaml", "gpus: [4, 8]\n", Role.UNSURE),
        (".env", "ZE_AFFINITY_MASK=2\n", Role.TILES),
        ("a.yaml", "gpu_ids: 2-5\n", Role.OPAQUE),
        ("a.ini", "gpu_ids = range(2, 4)\n", Role.OPAQUE),
        (".env", "CUDA_VISIBLE_DEVICES=“2，3”\n", Role.OPAQUE),
        ("a.yaml", "gpu_id: &n 3\nbatch: *n\n", Role.OPAQUE),
        ("a.yaml", "card: &n 3\ngpu_id: *n\n", Role.OPAQUE),
        (".env", "CUDA_VISIBLE_DEVICES=GPU-5ebe9f43,2\n", Role.UUID),
        ("a.yaml", "gpu_id: MIG-5ebe9f43-ac33\n", Role.UUID),
    ],
)
def test_what_is_doubtful_stays_and_is_reported(name, text, role):
    result, decision = remapped(name, text)

    assert result == text
    assert [doubt.site.role for doubt in decision.doubts] == [role]


@pytest.mark.parametrize(
    ("gpus", "sample"),
    [
        (3, "gmx mdrun -ntmpi 3 -gpu_id 012"),
        (2, "gmx mdrun -gpu_id «23|01»"),
        (4, "python -m sglang.launch_server --tp 4 --base-gpu-id «2|0»"),
        (4, "sglang serve --tp 2 --base-gpu-id «4|0» & sglang serve --tp 2 --base-gpu-id «6|2»"),
        (4, "sglang serve --tp 2 --base-gpu-id 2"),
        (2, "sglang serve --tp 2 --dp 2 --enable-dp-attention --base-gpu-id «2|0»"),
        (2, "llama-server -dev CUDA«2,CUDA3|0,CUDA1» -mg 0 -ts 3,1"),
        (2, "llama-server -dev CUDA«2,CUDA3|0,CUDA1» -ot exps=CUDA«3|1»"),
        (2, "llama-server -mg 1 --device CUDA«0,CUDA2|0,CUDA1»"),
        (1, "llama-server -dev CUDA«2,CUDA3|0» -mg «1|0»"),
        (2, "HIP_VISIBLE_DEVICES=0,1 ROCR_VISIBLE_DEVICES=«0,2|0,1» run"),
        (2, "export ROCR_VISIBLE_DEVICES=«2,3|0,1»; HIP_VISIBLE_DEVICES=1 run"),
        (2, "CUDA_VISIBLE_DEVICES=«0,2|0,1» yolo train device=0,1"),
        (2, "CUDA_VISIBLE_DEVICES=«2,3|0,1» yolo train device=«2,3|0,1»"),
        (1, "CUDA_VISIBLE_DEVICES=«0,1,2,3|0» serve --tp-size 1"),
    ],
)
def test_an_apps_own_way_of_counting_is_followed_without_a_warning(gpus, sample):
    result, decision = remapped("run.sh", before(sample), gpus)

    assert (result, decision.doubts, decision.shared) == (after(sample), [], [])
    assert remapped("run.sh", result, gpus)[0] == result


@pytest.mark.parametrize(
    "script",
    [
        "CUDA_VISIBLE_DEVICES=2 a & CUDA_VISIBLE_DEVICES=3 b",
        "CUDA_VISIBLE_DEVICES=2,3 serve --tp-size 2",
        "run --worker-gpu-ids 2,3",
    ],
)
def test_users_that_now_meet_on_one_gpu_are_reported(script):
    assert remapped("run.sh", script)[1].shared == [2, 3]


def test_an_unsure_key_that_fits_draws_no_warning():
    assert remapped("a.yaml", "device: 1\n", gpus=2)[1].doubts == []


def test_a_declared_key_is_an_index_and_may_name_its_parents():
    text = "model: {device: 2, card-no: 2}\ncamera: {device: 2}\n"

    result, _ = remapped("a.yaml", text, declared=("model.device", "CARD_NO"))

    assert result == "model: {device: 0, card-no: 0}\ncamera: {device: 2}\n"


def test_a_file_that_is_one_value_takes_its_name_as_the_key():
    assert remapped("/config/GPU_ID", "3\n")[0] == "0\n"
    assert remapped("/config/WORKERS", "3\n")[0] == "3\n"


def test_a_binary_file_is_skipped():
    data = b"\x7fELF\0\0\0\1\ngpu-id=3\n"

    assert remapped("a.txt", data)[0] == data


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "a:\n\thunter2: 1\n", "line 2 is not valid YAML: it is indented with a tab"),
        ("a.yaml", "a: 1\nb: {{ hunter2 }} x\n", "line 2 is not valid YAML: it holds a template"),
        (
            "a.json",
            '{"gpu_id": 1,\n"hunter2": ',
            "line 2 is not valid JSON: expected a value, but the file ends",
        ),
        ("a.json", '{"a": "hunter2"\n"b": 2}', "line 2 is not valid JSON: expected a comma"),
        ("a.json", "```json\n{}\n```\n", "it starts with a Markdown fence"),
        ("a.toml", "a = 1\nb = hunter2\n", "line 2 is not valid TOML"),
        ("a.txt", "[a]\ngpu-id=1\n[hunter2\n", "line 3 is not valid INI"),
        ("a.pbtxt", "instance_group [ { hunter2: 1 ", "line 1 is not valid protobuf text"),
        ("a.csv", 'gpu-id,a\n1,"hunter2\n', "line 2 is not valid CSV"),
        ("a.yaml", BOMB, "its aliases expand to over 5,000,000 values"),
        ("a.yaml", "[" * 100_000, "it is nested more than 64 levels deep"),
        ("a.json", '{"a":' * 100_000, "it is nested more than 64 levels deep"),
        ("a.toml", "a = " + "[" * 100_000, "it is nested more than 64 levels deep"),
        ("a.pbtxt", "a{" * 100_000, "it is nested more than 64 levels deep"),
        ("a.txt", "#" * (MAX_BYTES + 1), "it is larger than 4 MiB"),
        ("a.ini", "gpu-id=1\n" * 10_001, "it names more than 10,000 GPU indices"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_by_path_and_cause_and_never_quoted(name, text, message):
    with pytest.raises(ConfigError) as refusal:
        remapped(name, text)

    assert str(refusal.value).startswith(f"{name}: {message}")
    assert "hunter2" not in str(refusal.value)
