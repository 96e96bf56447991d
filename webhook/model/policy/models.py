"""The policy file's sections. A section's field has the name of the `Policy` attribute that it sets."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from webhook.model.gpu.names import NVIDIA, Resource
from webhook.model.gpu.vendors import VENDORS, Unit
from webhook.model.policy import values
from webhook.model.policy.presets import PRESETS
from webhook.model.policy.settings import Allowance, ConfigFiles, Exemption, Policy, SeverityOverride
from webhook.model.policy.values import (
    FlagOrAuto,
    Labels,
    RuleId,
    Selector,
    SettingError,
    Text,
    one_of,
    spelt,
    words,
)
from webhook.model.text.documents import Document

_Vendor = Annotated[Text, one_of(*(vendor.name for vendor in VENDORS), "other")]
_ClassName = Annotated[StrictStr, spelt(f"({values.NAME})?", "nvidia, auto or off")]
_SecretName = Annotated[Text, spelt(values.NAME, "registry")]
_LEVELS = ("deny", "warn", "off")
_TEXT_OR_EMPTY: dict[str, Any] = {"anyOf": [{"type": "string"}, {"enum": [False, 0, [], {}]}]}
_WRITTEN_BY_AUTHORS = ("images", "preset", "runtimeClasses", "serviceAccounts")
_WORDS = {
    "missing": ("is missing", "add it"),
    "string_too_short": ("is missing", "add it"),
    "too_short": ("is empty", "list at least one, or delete the key"),
    "string_type": ("is not text", "put it in quotes"),
    "int_type": ("is not a whole number", "write one, without quotes"),
    "bool_type": ("is not true or false", "write one of the two, without quotes"),
    "tuple_type": ("is not a list", 'start each item with "- ", or write [a, b]'),
    "dict_type": ("is not a mapping", 'write "key: value" lines under it'),
}


def _given(key: str, **schema: Any) -> dict[str, Any]:
    """The JSON schema of a mapping in which this key has a value."""
    return {"required": [key], "properties": {key: {"not": {"type": "null"}, **schema}}}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, defer_build=True)

    conditions: ClassVar[list[dict[str, Any]]] = []
    """What the section's own validator asks of its keys together, as JSON schemas."""
    skips_blanks: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            raise SettingError(*_WORDS["dict_type"])
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key, value in written.items():
            if key not in valid:
                raise SettingError("is not a setting", values.suggestion(key, valid), key)
            if value is None and not cls.skips_blanks:
                raise SettingError("is empty", f"fill it in, or delete {key}", key)
        return {key: value for key, value in written.items() if value is not None}

    def written(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in self.model_fields_set}


class Toleration(Section):
    key: values.LabelKey = ""
    operator: Annotated[Text, one_of("Equal", "Exists")] = ""
    value: values.LabelValue = ""
    effect: values.Effect = ""
    toleration_seconds: StrictInt = 0

    conditions = [
        {
            "if": _given("operator", const="Exists"),
            "then": {"properties": {"value": {"maxLength": 0}}},
            "else": _given("key"),
        },
        {"if": _given("tolerationSeconds"), "then": _given("effect", const="NoExecute")},
    ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.operator != "Exists" and not self.key:
            raise SettingError(*_WORDS["missing"], "key")
        if self.operator == "Exists" and self.value:
            raise SettingError("cannot go with operator Exists", "delete one of the two", "value")
        if "toleration_seconds" in self.model_fields_set and self.effect != "NoExecute":
            raise SettingError("needs effect NoExecute", "correct or delete it", "tolerationSeconds")
        return self

    def as_json(self) -> dict[str, Any]:
        return {to_camel(name): value for name, value in self.written().items() if value != ""}


class Inject(Section):
    runtime_class: Annotated[
        _ClassName | None, words({"auto": None, "off": "", False: ""}, _ClassName | Literal[False])
    ] = Field(default=None, alias="runtimeClassName")
    node_selector: Annotated[
        Labels | None, words({"auto": None, "off": {}, False: {}}, Labels | Literal["auto", "off", False])
    ] = None
    tolerations: tuple[Toleration, ...] = ()
    tolerate_gpu_taint: StrictBool = True


class Mig(Section):
    strategy: Annotated[Text, one_of("auto", "none", "single", "mixed")] = "auto"
    profiles: tuple[values.MigProfile, ...] = ()


class DeviceClassEntry(Section):
    name: Text
    vendor: _Vendor = NVIDIA


class ResourceEntry(Section):
    name: values.ResourceName
    vendor: _Vendor = NVIDIA
    unit: Annotated[Text, one_of(Unit.DEVICES, Unit.REPLICAS, Unit.SHARE)] = Unit.DEVICES


class Isolation(Section):
    host_paths: tuple[values.AbsolutePath, ...] = ()
    trust_kai: FlagOrAuto = None
    kai_schedulers: tuple[Text, ...] = ()
    allocation_writers: tuple[Text, ...] = ()


class ConfigFilesEntry(Section):
    image: Text
    paths: tuple[values.AbsolutePath, ...] = ()


class Indices(Section):
    index_keys: tuple[Text, ...] = Field(default=(), alias="keys")
    config_files: tuple[ConfigFilesEntry, ...] = ()


class SecretReference(Section):
    name: _SecretName


def _secret_name(written: Any) -> Any:
    """A Pod writes these as "- name: x", so that form is read too."""
    return SecretReference.model_validate(written).name if isinstance(written, dict) else written


class InitStep(Section):
    init_image: Annotated[Text, spelt(r"\S+", "example.com/gpu-warden:1")] = Field(default="", alias="image")
    init_pull_policy: Annotated[Text, one_of("IfNotPresent", "Always", "Never")] = Field(
        default="", alias="imagePullPolicy"
    )
    init_pull_secrets: tuple[
        Annotated[_SecretName, BeforeValidator(_secret_name, _SecretName | SecretReference)], ...
    ] = Field(default=(), alias="imagePullSecrets")


class PoolTaint(Section):
    key: values.LabelKey
    value: Annotated[
        StrictStr, BeforeValidator(lambda value: value or ""), WithJsonSchema(_TEXT_OR_EMPTY)
    ] = ""
    effect: values.Effect


class Pool(Section):
    name: Text
    labels: Labels = {}
    taints: tuple[PoolTaint, ...] = ()
    allocatable: dict[str, values.Amount] = {}

    conditions = [_given("allocatable", minProperties=1)]

    @model_validator(mode="after")
    def _offers_something(self) -> Self:
        if not self.allocatable:
            raise SettingError(
                "is missing", 'list what one node has, such as "nvidia.com/gpu: 8"', "allocatable"
            )
        return self

    def as_node(self) -> dict[str, Any]:
        return {
            "metadata": {"name": self.name, "labels": self.labels},
            "spec": {"taints": [dict(taint) for taint in self.taints]},
            "status": {"allocatable": self.allocatable},
        }


class Fit(Section):
    autoscaler: FlagOrAuto = None
    pools: tuple[Pool, ...] = ()
    schedulers: tuple[Text, ...] = ()


class AllowanceEntry(Section):
    namespaces: Selector[Annotated[Text, spelt("[-a-z0-9*?]+", "interns or course-*")]]
    models: tuple[Annotated[Text, spelt(r"\*|[A-Za-z0-9][-A-Za-z0-9_. ]*", 'T4, "A100 80GB" or "*"')], ...]


class SeverityEntry(Section):
    rule: RuleId
    severity: Annotated[
        Text, one_of(*_LEVELS), words({False: "off"}, str), WithJsonSchema({"enum": [*_LEVELS, False]})
    ]
    namespaces: Selector[Text] = ()


class ExemptionEntry(Section):
    name: Text = ""
    preset: Annotated[Text, one_of(*PRESETS)] = ""
    rules: Selector[RuleId] = ()
    namespaces: Selector[Text] = ()
    users: Selector[Text] = ()
    groups: Selector[Text] = ()
    images: Selector[Text] = ()
    runtime_classes: Selector[Text] = ()
    service_accounts: Selector[Text] = ()
    expires: values.Day = date.max

    skips_blanks = False
    conditions = [
        {"dependencies": {key: ["namespaces"] for key in _WRITTEN_BY_AUTHORS}},
        {"anyOf": [{"required": [key]} for key in ("namespaces", "users", "groups")]},
    ]

    @model_validator(mode="after")
    def _selects_safely(self) -> Self:
        if not self.namespaces and any(to_camel(name) in _WRITTEN_BY_AUTHORS for name in self.written()):
            raise SettingError("selects by something that any Pod's author can write", "add its namespaces")
        if not (self.namespaces or self.users or self.groups):
            raise SettingError("would exempt every Pod", "add namespaces, users or groups")
        return self

    def as_exemption(self, position: int, guard_ids: Sequence[str]) -> Exemption:
        settings: dict[str, Any] = {"name": f"exemption-{position}"} | self.written()
        if preset := settings.pop("preset", None):
            settings |= {"images": self.images + PRESETS[preset], "rules": self.rules or tuple(guard_ids)}
        return Exemption(**settings)


class PolicyDocument(Section):
    api_version: Any = None  # `load` has checked it
    kind: Annotated[Text, one_of("Policy")] = ""
    inject: Inject = Field(default_factory=Inject)
    mig: Mig = Field(default_factory=Mig)
    isolation: Isolation = Field(default_factory=Isolation)
    indices: Indices = Field(default_factory=Indices)
    init_step: InitStep = Field(default_factory=InitStep)
    fit: Fit = Field(default_factory=Fit)
    resources: tuple[ResourceEntry, ...] = ()
    device_classes: tuple[DeviceClassEntry, ...] = ()
    allowances: tuple[AllowanceEntry, ...] = ()
    severities: tuple[SeverityEntry, ...] = ()
    exemptions: tuple[ExemptionEntry, ...] = ()

    def as_policy(self, guard_ids: Sequence[str]) -> Policy:
        sections = (self.inject, self.isolation, self.indices, self.init_step, self.fit)
        settings = {name: value for section in sections for name, value in section.written().items()}
        settings.update(
            tolerations=tuple(each.as_json() for each in self.inject.tolerations),
            mig_strategy=None if self.mig.strategy == "auto" else self.mig.strategy,
            mig_profiles=frozenset(self.mig.profiles),
            config_files=tuple(ConfigFiles(**dict(each)) for each in self.indices.config_files),
            pools=tuple(pool.as_node() for pool in self.fit.pools),
            resources={
                each.name: Resource(each.vendor, Unit(each.unit), by_env=each.vendor == NVIDIA)
                for each in self.resources
            },
            device_classes={each.name: each.vendor for each in self.device_classes},
            allowances=tuple(Allowance(**dict(each)) for each in self.allowances),
            severities=tuple(SeverityOverride(**dict(each)) for each in self.severities),
            exemptions=tuple(each.as_exemption(at, guard_ids) for at, each in enumerate(self.exemptions)),
        )
        return Policy(**settings)


def validated(document: Document, rule_ids: Sequence[str], guard_ids: Sequence[str]) -> Policy:
    """Raises the first mistake, with its line."""
    try:
        return PolicyDocument.model_validate(document.value, context=rule_ids).as_policy(guard_ids)
    except ValidationError as errors:
        error = errors.errors()[0]
    own = error.get("ctx", {}).get("error")
    if not isinstance(own, SettingError):
        own = SettingError(*_WORDS["missing" if error["input"] is None else error["type"]])
    keys = (*(key for key in error["loc"] if key != "[key]"), *own.keys)
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)[1:]
    raise document.source.error(document.line_of(keys), f"{name} {own.cause}", own.fix)
