"""Pods and ConfigMaps of any size that an API server would take, and a search for the costliest."""

import json
import random
from dataclasses import dataclass, replace
from functools import cache

from tests.support.builders import GPU, cluster, node, workload
from tests.support.serving import admission_review
from webhook.admission.rules.rule import Facts
from webhook.model.policy.modes import Mode
from webhook.model.policy.settings import Policy
from webhook.server.call import ReviewCall, Route
from webhook.server.limits import Refusal

_OBJECT_BYTES = 3 * 2**20
_CONFIG_MAP_BYTES = 2**20
# Each is what some parser finds costliest, or is wide in memory.
TEXTS = {
    "ini": ["gpu-id=1\n", "a=b\n", "# gpu é\n", "cmd=x --gpu 1\n"],
    "yaml": ["- gpu_id: 1\n", "- cmd: x --gpu 1\n", "- gpu\n", "- [[gpu]]\n"],
    "sh": [
        "gpu|",
        "x --gpu-id 1;",
        "CUDA_VISIBLE_DEVICES=1 x\n",
        "$(gpu) ",
        "torchrun --nproc_per_node=4 x;",
    ],
    "py": ["cuda:1 ", "\U0001f600tp", "x"],
    "json": ['{"gpu_id":1},', "1,"],
}
VARIABLES = ("V{}", "GPU_{}_ID", "A{}_GPU_ID", "NVIDIA_VISIBLE_DEVICES", "DOCKER_RESOURCE_{}")


@dataclass(frozen=True)
class Shape:
    containers: int = 1
    sidecars: int = 0
    mounts: int = 1
    path_depth: int = 1
    volumes: int = 1
    projections: int = 0
    host_paths: int = 0
    config_maps: int = 1
    keys: int = 1
    lines: int = 1
    prefixes: int = 0
    variables: int = 0
    arguments: int = 0
    script_lines: int = 0
    listed: int = 0
    annotations: int = 0
    tolerations: int = 0
    affinity_terms: int = 0
    resources: int = 0
    claims: int = 0
    extension: str = "ini"
    line: str = "gpu-id=1\n"
    variable: str = "V{}"
    sub_paths: bool = False
    privileged: bool = False
    kind: str = "Pod"
    is_update: bool = False
    mode: str = "enforce"

    def is_sendable(self):
        """By an estimate, so that nothing far too large is ever built."""
        own = 45 * self.mounts + 2 * self.mounts * self.path_depth + 45 * self.prefixes + 25 * self.variables
        own += (
            9 * self.arguments + len(self.line) * self.script_lines + 40 * self.resources + 15 * self.claims
        )
        lists = self.host_paths + self.annotations + self.tolerations + self.affinity_terms + self.claims
        pod = self.containers * (100 + own) + 50 * self.sidecars + 60 * lists + 12 * self.listed
        pod += self.volumes * (48 + 36 * self.projections)
        config_map = self.keys * (14 + self.lines * len(self.line.encode()))
        fits = pod <= _OBJECT_BYTES and config_map <= _CONFIG_MAP_BYTES
        return fits and self.config_maps <= max(self.prefixes, self.volumes * (self.projections or 1))

    def config_map(self):
        text = self.line * self.lines
        text = f'{{"gpu": [{text}1]}}' if self.extension == "json" else text
        return {"data": {f"k{number}.{self.extension}": text for number in range(self.keys)}}

    def _container(self, number):
        folder = "/d" * self.path_depth
        mounts = [
            {"name": f"v{each % self.volumes}", "mountPath": f"{folder}/{each}.{self.extension}"}
            | ({"subPath": f"k{each % self.keys}.{self.extension}"} if self.sub_paths else {})
            for each in range(self.mounts)
        ]
        limits = GPU | {f"nvidia.com/mig-1g.{each}gb": "1" for each in range(self.resources)}
        container = {
            "name": f"app-{number}",
            "image": "app:1",
            "command": ["sh", "-c", f"{self.line * self.script_lines}#{number}"] if self.script_lines else [],
            "args": [f"cuda:{each % 8}" for each in range(self.arguments)],
            "env": [{"name": self.variable.format(each), "value": "1"} for each in range(self.variables)],
            "envFrom": [
                {"prefix": f"P{each}_" * (each > 0), "configMapRef": {"name": f"c{each % self.config_maps}"}}
                for each in range(self.prefixes)
            ],
            "volumeMounts": mounts + [{"name": "h0", "mountPath": "/host"}] * bool(self.host_paths),
            "resources": {"limits": limits}
            | ({"claims": [{"name": f"r{each}"} for each in range(self.claims)]} if self.claims else {}),
            "securityContext": {"privileged": True} if self.privileged else {},
        }
        return {key: value for key, value in container.items() if value}

    def _volume(self, number):
        first = number * (self.projections or 1)
        sources = [
            {"configMap": {"name": f"c{(first + each) % self.config_maps}"}}
            for each in range(self.projections or 1)
        ]
        return {"name": f"v{number}"} | (
            {"projected": {"sources": sources}} if self.projections else sources[0]
        )

    def manifest(self):
        sidecars = [{"name": f"side-{each}", "image": "side:1"} for each in range(self.sidecars)]
        hosts = [
            {"name": f"h{each}", "hostPath": {"path": f"/dev/x{each}"}} for each in range(self.host_paths)
        ]
        spec = {
            "containers": [*map(self._container, range(self.containers)), *sidecars],
            "volumes": [*map(self._volume, range(self.volumes)), *hosts],
            "tolerations": [{"key": f"t{each}", "operator": "Exists"} for each in range(self.tolerations)],
            "resourceClaims": [{"name": f"r{each}", "resourceClaimName": "r"} for each in range(self.claims)],
        }
        if self.affinity_terms:
            terms = [
                {"matchExpressions": [{"key": f"a{each}", "operator": "Exists"}]}
                for each in range(self.affinity_terms)
            ]
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
            spec["affinity"] = {"nodeAffinity": required}
        annotations = {f"gpu-warden.io/a{each}": "1" for each in range(self.annotations)}
        if self.listed:
            annotations["gpu-warden.io/config-files"] = ",".join(
                f"/o/{each}/a" for each in range(self.listed)
            )
        metadata = {"name": "costly", "annotations": annotations}
        spec = {key: value for key, value in spec.items() if value}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        return pod if self.kind == "Pod" else workload(pod, self.kind, "costly")

    def review(self):
        """Returns a function that does all of one review's work but HTTP and the reads."""
        manifest = self.manifest()
        fields = {"kind": {"group": "" if self.kind == "Pod" else "apps", "kind": self.kind}}
        if self.is_update:
            older = replace(self, annotations=self.annotations + 1, tolerations=self.tolerations + 1)
            fields |= {"operation": "UPDATE", "oldObject": older.manifest()}
        body = json.dumps(admission_review(manifest, **fields), separators=(",", ":")).encode()
        config_map = self.config_map()
        objects = {("ConfigMap", "team", f"c{each}"): config_map for each in range(self.config_maps)}
        facts = Facts(_fleet(), objects)

        def run():
            call = ReviewCall(body, Route("mutate", Mode(self.mode), validating=False), _POLICY)
            call.open(can_read=True)
            return call.decide(facts).verdict

        return run


_POLICY = Policy()
_SIZES = [name for name, value in vars(Shape()).items() if type(value) is int]

MANY_MOUNTS = Shape(containers=8, mounts=60, lines=100_000)
MANY_PREFIXES = Shape(mounts=0, prefixes=50, keys=20_000, mode="warn")
MANY_SUB_PATHS = Shape(mounts=700, keys=700, sub_paths=True)


@cache
def _fleet():
    nodes = (node(f"n{number}", offers={"nvidia.com/gpu": "8"}) for number in range(50))
    return cluster(*nodes).fleet.with_policy(_POLICY)


def is_too_large(verdict):
    return any(finding.rule == "too-large" for finding in verdict.findings)


def grown(seed):
    """Shapes in which up to three sizes double in turn, until no API server would take the next."""
    chance = random.Random(seed)
    extension = chance.choice(list(TEXTS))
    shape = Shape(
        extension=extension,
        line=chance.choice(TEXTS[extension]),
        variable=chance.choice(VARIABLES),
        sub_paths=chance.random() < 0.3,
        privileged=chance.random() < 0.3,
        kind=chance.choice(["Pod", "Pod", "Deployment"]),
        is_update=chance.random() < 0.2,
        mode=chance.choice(list(Mode)).value,
    )
    growing = chance.sample(_SIZES, chance.randint(1, 3))
    growing += ["volumes", "mounts"] * ("config_maps" in growing)
    while True:
        before = shape
        for name in growing:
            larger = replace(shape, **{name: int(getattr(shape, name) * chance.uniform(1.5, 2.5)) + 1})
            shape = larger if larger.is_sendable() else shape
        if shape == before:
            return
        yield shape


def search(seeds, measure):
    """Gives (cost, shape) for each shape within the limits, the first past it and the largest.

    `measure` takes a review's function, and returns its cost and its verdict.
    """
    for seed in seeds:
        shapes, is_past = list(grown(seed)), False
        for shape in shapes:
            if not is_past or shape is shapes[-1]:
                try:
                    cost, verdict = measure(shape.review())
                except Refusal:  # past the limits on a request, so it is never reviewed
                    break
                assert not verdict.crashes, shape
                is_past = is_too_large(verdict)
                yield cost, shape
