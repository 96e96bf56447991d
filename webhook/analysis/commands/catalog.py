"""What we know of each program: of an app, its GPUs and how it names them; of a tool, what it starts.

An app's flags are written without their dashes, and with underscores.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, TypeVar

_Entry = TypeVar("_Entry")


class Naming(Enum):
    """How a flag names GPUs."""

    VISIBLE = auto()  # indices among the GPUs that CUDA_VISIBLE_DEVICES leaves
    GRANTED = auto()  # indices among all of the container's GPUs
    DIGITS = auto()  # one digit a GPU, unless there is a comma
    FIRST = auto()  # the first of as many GPUs as the app takes
    BEFORE_COLON = auto()  # INDEX:AMOUNT
    LOCALHOST = auto()  # localhost:INDICES, among all of the container's GPUs
    SHARES = auto()  # a share for each visible GPU in turn, and 0 for one that is left out
    OTHER_DEVICE = auto()


class Factor(NamedTuple):
    """One of the numbers whose product is the GPUs that an app takes."""

    flags: tuple[str, ...]
    variable: str = ""
    unless: tuple[str, ...] = ()
    """Flags or variables with which it takes no further GPUs."""


@dataclass(frozen=True, slots=True, eq=False)
class App:
    name: str
    programs: tuple[str, ...] = ()
    """A program or Python module, and its subcommand if it needs one."""
    images: tuple[str, ...] = ()
    """The last part of each image that has the app as its entrypoint."""
    telltales: tuple[str, ...] = ()
    """Arguments that give it away when its program is out of sight."""
    factors: tuple[Factor, ...] = ()
    count_flag: str = ""
    """The usual way to take more, for an app that takes one GPU unless it is told."""
    machines: str = ""
    """The flag by which that product is divided."""
    hidden_by: tuple[str, ...] = ()
    """Flags with which the count is set in a file, or is met by other nodes."""
    hidden_above_one: tuple[str, ...] = ()
    """The same for counts, such as that of the nodes, where a 1 hides nothing."""
    is_server: bool = False
    """It cannot run without a GPU."""
    runs_script: bool = False
    """It starts a process for each GPU. The words after the script's name are the script's."""
    uses_nccl: bool = False
    naming: Mapping[str, Naming] = field(default_factory=dict)
    """Its flags that name GPUs."""
    own_keys: Mapping[str, Naming] = field(default_factory=dict)
    """The same, but no other app has these, so they count in a file or a variable too."""


VLLM = App(
    "vLLM",
    ("vllm serve", "vllm.entrypoints.openai.api_server", "vllm.entrypoints.api_server"),
    images=("vllm-openai",),
    factors=(
        Factor(("tensor_parallel_size", "tp")),
        Factor(("pipeline_parallel_size", "pp")),
        Factor(
            ("data_parallel_size", "dp"),
            "VLLM_DP_SIZE",
            unless=("data_parallel_rank", "dpn", "data_parallel_external_lb", "dpe", "VLLM_DP_RANK"),
        ),
        Factor(("prefill_context_parallel_size", "pcp")),
    ),
    hidden_by=(
        "config", "omni", "headless", "data_parallel_size_local", "dpl", "data_parallel_start_rank", "dpr",
        "data_parallel_address", "dpa", "data_parallel_hybrid_lb", "dph",
    ),
    hidden_above_one=("nnodes", "n"),
    is_server=True,
    count_flag="--tensor-parallel-size",
    uses_nccl=True,
    naming={"device_ids": Naming.VISIBLE},
)  # fmt: skip
SGLANG = App(
    "SGLang",
    ("sglang.launch_server", "sglang serve"),
    factors=(
        Factor(("tp_size", "tensor_parallel_size", "tp")),
        Factor(("pp_size", "pipeline_parallel_size", "pp")),
        Factor(("dp_size", "data_parallel_size", "dp"), unless=("enable_dp_attention",)),
    ),
    hidden_by=("config",),
    hidden_above_one=("nnodes", "num_gpus", "gpu_id_step"),
    is_server=True,
    count_flag="--tp-size",
    uses_nccl=True,
    own_keys={"base_gpu_id": Naming.FIRST},
)
TGI = App(
    "TGI",
    ("text-generation-launcher",),
    images=("text-generation-inference", "huggingface-text-generation-inference-cu"),
    factors=(Factor(("num_shard",), "NUM_SHARD"),),
    hidden_by=("sharded",),
    is_server=True,
    uses_nccl=True,
)
TENSORRT_LLM = App(
    "TensorRT-LLM",
    ("trtllm-serve",),
    factors=(
        Factor(("tp_size", "tensor_parallel_size")),
        Factor(("pp_size", "pipeline_parallel_size")),
        Factor(("cp_size", "context_parallel_size")),
    ),
    hidden_by=("config", "config_file", "c", "extra_llm_api_options", "gpus_per_node"),
    is_server=True,
    count_flag="--tp_size",
    uses_nccl=True,
)
TORCHRUN = App(
    "torchrun",
    ("torchrun", "torch.distributed.run", "torch.distributed.launch", "tune run"),
    factors=(Factor(("nproc_per_node", "nproc"), "PET_NPROC_PER_NODE"),),
    runs_script=True,
    uses_nccl=True,
)
ACCELERATE = App(
    "Accelerate",
    ("accelerate launch", "accelerate-launch", "accelerate.commands.launch"),
    factors=(Factor(("num_processes",)),),
    machines="num_machines",
    hidden_by=("config_file", "cpu", "tpu"),
    runs_script=True,
    uses_nccl=True,
    naming={"gpu_ids": Naming.GRANTED},
)
DEEPSPEED = App(
    "DeepSpeed",
    ("deepspeed", "deepspeed.launcher.runner"),
    factors=(Factor(("num_gpus", "num_accelerators")),),
    hidden_by=("hostfile", "H"),
    hidden_above_one=("num_nodes",),
    runs_script=True,
    uses_nccl=True,
    naming={"include": Naming.LOCALHOST, "i": Naming.LOCALHOST},
)
RAY = App("Ray", ("ray start",), factors=(Factor(("num_gpus",)),))
NCCL_TESTS = App(
    "the NCCL tests",
    tuple(f"{name}_perf" for name in ("all_reduce", "all_gather", "alltoall", "broadcast", "reduce_scatter")),
    is_server=True,
    uses_nccl=True,
)
NVIDIA_SMI = App("nvidia-smi", ("nvidia-smi",), naming={"i": Naming.GRANTED, "id": Naming.GRANTED})
DEEPSTREAM = App("DeepStream", ("deepstream-app",), is_server=True)
FFMPEG = App(
    "ffmpeg",
    ("ffmpeg",),
    telltales=("-hwaccel", "h264_nvenc", "hevc_nvenc", "av1_nvenc"),
    naming={"gpu": Naming.VISIBLE},
)
GSTREAMER = App(
    "GStreamer",
    ("gst-launch-1.0",),
    telltales=("!",),
    naming=dict.fromkeys(("device", "device_id", "device_index"), Naming.OTHER_DEVICE),
)
# Older releases replace CUDA_VISIBLE_DEVICES with `device`. Newer ones accept that list's own numbers.
ULTRALYTICS = App("Ultralytics", ("yolo", "ultralytics"), naming={"device": Naming.GRANTED})
LLAMA_CPP = App(
    "llama.cpp",
    ("llama-server", "llama-cli", "llama-bench"),
    telltales=("-ngl", "--n-gpu-layers", "--gpu-layers", "-hf", "-sm", "-ts", "-dev"),
    naming={"mg": Naming.VISIBLE, "ts": Naming.SHARES, "tensor_split": Naming.SHARES},
    own_keys={"llama_arg_tensor_split": Naming.SHARES},
)
APPS = (
    VLLM, SGLANG, TGI, TENSORRT_LLM, TORCHRUN, ACCELERATE, DEEPSPEED, RAY, NCCL_TESTS, NVIDIA_SMI, DEEPSTREAM,
    FFMPEG, GSTREAMER, ULTRALYTICS, LLAMA_CPP,
    App("trtexec", ("trtexec",), is_server=True, naming={"device": Naming.VISIBLE}),
    App(
        "GROMACS",
        ("gmx", "gmx_mpi"),
        telltales=("mdrun", "mdrun_mpi", "-ntmpi", "-deffnm", "-gputasks"),
        naming={"gpu_id": Naming.DIGITS, "gputasks": Naming.DIGITS},
        own_keys={"gmx_gpu_id": Naming.DIGITS},
    ),
    App(
        "Triton",
        ("tritonserver",),
        own_keys=dict.fromkeys(
            ("cuda_memory_pool_byte_size", "cuda_virtual_address_size", "model_load_gpu_limit"),
            Naming.BEFORE_COLON,
        ),
    ),
)  # fmt: skip


class Kind(Enum):
    """What a program does with its arguments."""

    WORKS = auto()  # an app, or any program that we do not know
    WRAPS = auto()  # runs them
    SHELL = auto()  # runs the script among them
    ASSIGNS = auto()
    CHORE = auto()  # prepares, and never uses a GPU
    WAITS = auto()
    PRINTS = auto()
    COMPARES = auto()
    ELSEWHERE = auto()  # hands them to another machine or container
    REQUESTS = auto()  # the same, unless its address is this Pod's own


class Tool(NamedTuple):
    """A program that is no GPU app."""

    kind: Kind
    programs: tuple[str, ...]
    valued: str = ""
    """A pattern for its flags that take the next word."""
    operands: int = 0
    """How many other words of its own come before what it runs."""
    resets: tuple[str, ...] = ()
    """Flags with which the container's variables may not reach that."""


_TOOLS = (
    Tool(Kind.SHELL, ("sh", "bash", "dash", "ash", "zsh", "ksh", "eval"), "-[a-z]*o"),
    Tool(
        Kind.SHELL,
        ("su", "runuser"),
        "-[gGsw]|--(supp-)?group|--shell|--whitelist-environment",
        operands=1,
        resets=("-", "-l", "--login"),
    ),
    Tool(Kind.WRAPS, ("nohup", "setsid", "nvidia_entrypoint.sh", "--")),
    Tool(Kind.WRAPS, ("dumb-init",), "-r|--rewrite"),
    Tool(Kind.WRAPS, ("exec",), "-a", resets=("-c",)),
    Tool(Kind.WRAPS, ("tini",), "-[pe]"),
    Tool(
        Kind.WRAPS, ("env",), "-[uC]|--unset|--chdir",
        resets=("-", "-i", "--ignore-environment", "-u", "--unset"),
    ),
    Tool(Kind.WRAPS, ("timeout",), "-[ks]|--kill-after|--signal", operands=1),
    Tool(Kind.WRAPS, ("nice",), "-n|--adjustment"),
    Tool(Kind.WRAPS, ("stdbuf",), "-[ioe]|--input|--output|--error"),
    Tool(Kind.WRAPS, ("taskset", "gosu"), operands=1),
    Tool(
        Kind.WRAPS,
        ("conda run", "mamba run", "micromamba run"),
        "-[aenpr]|--name|--(root-|relocate-)?prefix|--cwd|--attach|--env|--label",
        resets=("--clean-env", "-e", "--env"),
    ),
    Tool(
        Kind.WRAPS,
        ("uv run",),
        "-[pwif]|--python|--project|--directory|--package|--env-file|--cache-dir|--(no-)?extra"
        "|--(no-|only-)?group|--with(-editable|-requirements)?|--(default-)?index|--(extra-)?index-url",
    ),
    Tool(Kind.ASSIGNS, ("export", "declare", "readonly", "local")),
    Tool(
        Kind.CHORE,
        (
            ":", "true", "fi", "done", "esac", "}", "set", "trap", "wait", "exit", "pause", "cd", "ulimit",
            "umask", "cat", "tee", "date", "ls", "pwd", "mkdir", "cp", "mv", "rm", "ln", "chmod", "chown",
            "touch", "tar", "unzip", "sed", "awk", "ldconfig", "pip", "pip3", "apt", "apt-get", "git", "hf",
            "huggingface-cli", "gsutil", "rclone", "service", "sshd",
        ),
    ),
    Tool(Kind.WAITS, ("sleep", "tail")),
    Tool(Kind.PRINTS, ("echo", "printf")),
    Tool(Kind.COMPARES, ("grep", "test", "[", "[[")),
    Tool(
        Kind.ELSEWHERE,
        ("ssh", "docker", "podman", "nerdctl", "kubectl", "oc", "helm", "sbatch", "gcloud", "aws", "az"),
    ),
    Tool(Kind.REQUESTS, ("curl", "wget")),
)  # fmt: skip

TOOLS = {program: tool for tool in _TOOLS for program in tool.programs}
SHELLS = frozenset(program for program, tool in TOOLS.items() if tool.kind is Kind.SHELL)
BY_PROGRAM = {program: app for app in APPS for program in app.programs}
PROGRAM_NAMES = {program.partition(" ")[0]: app for program, app in BY_PROGRAM.items()}
FIRST_WORDS = frozenset(program.partition(" ")[0] for program in (*BY_PROGRAM, *TOOLS))
BY_NAME = {app.name: app for app in APPS}
BY_OWN_KEY = {key: app for app in APPS for key in app.own_keys}
BY_TELLTALE = {word: app for app in APPS for word in app.telltales}


def base_name(word: str) -> str:
    return word.rpartition("/")[2]


def look_up(entries: Mapping[str, _Entry], words: Sequence[str], at: int) -> tuple[_Entry | None, int]:
    """The entry for the program that stands there, and how many words name it."""
    name = base_name(words[at])
    if at + 1 < len(words) and (entry := entries.get(f"{name} {words[at + 1]}")):
        return entry, 2
    return entries.get(name), 1


def of_image(image: str) -> App | None:
    name = base_name(image)
    return next((app for app in APPS if app.images and name.startswith(app.images)), None)
