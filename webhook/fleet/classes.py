"""RuntimeClasses and DeviceClasses, reduced to what placement reads."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.gpu import names
from webhook.gpu.quantity import milli
from webhook.pod.model import Json
from webhook.pod.unvalidated import mapping, objects, text, texts


class RuntimeClass(NamedTuple):
    """What the API server adds to each Pod that names the class."""

    selector: Mapping[str, str] = {}
    tolerations: tuple[Json, ...] = ()
    overhead: Mapping[str, int] = {}


class DeviceClass(NamedTuple):
    vendor: str | None
    resource: str
    """The extended resource that it serves, if it names one."""


def amounts(quantities: object) -> dict[str, int]:
    return {text(name): milli(quantity) or 0 for name, quantity in mapping(quantities).items()}


def read_runtime_class(raw: Json) -> RuntimeClass:
    scheduling = mapping(raw, "scheduling")
    return RuntimeClass(
        texts(scheduling.get("nodeSelector")),
        tuple(objects(scheduling.get("tolerations"))),
        amounts(mapping(raw, "overhead", "podFixed")),
    )


def read_device_class(raw: Json) -> DeviceClass:
    spec = mapping(raw, "spec")
    vendor = names.DEVICE_CLASSES.get(text(mapping(raw, "metadata").get("name")))
    for selector in objects(spec.get("selectors")):
        # An administrator's own class shows its vendor by the driver that it selects.
        literals = text(mapping(selector, "cel").get("expression")).replace("'", '"').split('"')[1::2]
        vendor = vendor or next(filter(None, map(names.DEVICE_CLASSES.get, literals)), None)
    return DeviceClass(vendor, text(spec.get("extendedResourceName")))
