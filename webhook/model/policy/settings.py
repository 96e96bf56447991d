"""The policy as the rules read it. `Policy()` holds the defaults; `load` reads one from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from webhook import __version__
from webhook.model.gpu.names import Resource, lookup
from webhook.model.policy.patterns import matches

ANY_MODEL = "*"


class Exemption(NamedTuple):
    """Applies where every selector that it has matches."""

    name: str
    namespaces: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    runtime_classes: tuple[str, ...] = ()
    service_accounts: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    """Empty for all rules."""
    expires: date | None = None
    """The last day, in UTC, on which it applies."""


class SeverityOverride(NamedTuple):
    rule: str
    severity: str
    """`deny`, `warn` or `off`."""
    namespaces: tuple[str, ...] = ()


class Allowance(NamedTuple):
    namespaces: tuple[str, ...]
    models: tuple[str, ...]


class ConfigFiles(NamedTuple):
    image: str
    """A pattern for `webhook.model.policy.patterns.image_matches`."""
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Policy:
    """Each attribute's comment names its key in the file."""

    # inject.runtimeClassName: None decides by the cluster, "" is off
    runtime_class: str | None = None
    # inject.nodeSelector: None decides by the cluster, {} is off
    node_selector: Mapping[str, str] | None = None
    # inject.tolerations
    tolerations: tuple[dict[str, Any], ...] = ()
    # inject.tolerateGpuTaint
    tolerate_gpu_taint: bool = True

    # mig.strategy: None decides by the cluster
    mig_strategy: str | None = None
    # mig.profiles
    mig_profiles: frozenset[str] = frozenset()
    # resources
    resources: Mapping[str, Resource] = field(default_factory=dict)
    # deviceClasses: vendor by DRA device class
    device_classes: Mapping[str, str] = field(default_factory=dict)

    # isolation.hostPaths
    host_paths: tuple[str, ...] = ("/dev/shm",)
    # isolation.trustKai: None trusts it everywhere but in strict
    trust_kai: bool | None = None
    # isolation.kaiSchedulers: the schedulers that act on KAI's annotations
    kai_schedulers: tuple[str, ...] = ("kai-scheduler", "runai-scheduler")
    # isolation.allocationWriters: patterns for users and groups; None only warns of any writer
    allocation_writers: tuple[str, ...] | None = None

    # indices.keys: config keys, flags and variables that hold a GPU index
    index_keys: tuple[str, ...] = ()
    # indices.configFiles
    config_files: tuple[ConfigFiles, ...] = ()
    # initStep.image, .imagePullPolicy and .imagePullSecrets (names)
    init_image: str = f"localhost/gpu-warden:{__version__}"
    init_pull_policy: str = "IfNotPresent"
    init_pull_secrets: tuple[str, ...] = ()

    # fit.autoscaler: None decides by the cluster
    autoscaler: bool | None = None
    # fit.pools, each as the Node that it would add, with labels, taints and allocatable
    pools: tuple[dict[str, Any], ...] = ()
    # fit.schedulers: further names of schedulers that place Pods as the default one does
    schedulers: tuple[str, ...] = ()

    # allowances
    allowances: tuple[Allowance, ...] = ()
    # severities
    severities: tuple[SeverityOverride, ...] = ()
    # exemptions
    exemptions: tuple[Exemption, ...] = ()

    def resource(self, name: str) -> Resource | None:
        """What a resource name stands for; None for one that is no GPU's."""
        return self.resources.get(name) or lookup(name)

    def models_for(self, namespace: str) -> tuple[str, ...] | None:
        """The GPU models that it may use; None for any. The last entry that matches wins."""
        for entry in reversed(self.allowances):
            if matches(namespace, entry.namespaces):
                return None if ANY_MODEL in entry.models else entry.models
        return None
