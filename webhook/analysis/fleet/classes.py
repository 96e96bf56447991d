"""RuntimeClasses and DeviceClasses, reduced to what placement reads."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from webhook.model.gpu import names
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects, text, texts

_DRIVER = re.compile(r'device\.driver\s*==\s*"([^"]+)"')
_DEVICE_TYPE = re.compile(r'\]\.type\s*==\s*"([^"]+)"')


class RuntimeClass(NamedTuple):
    """What the API server adds to each Pod that names the class."""

    selector: Mapping[str, str] = {}
    tolerations: tuple[Json, ...] = ()
    overhead: Mapping[str, int] = {}
    handler: str = ""


class DeviceClass(NamedTuple):
    vendor: str | None
    resource: str
    """The extended resource that it serves, if it names one."""
    driver: str
    """Empty unless its selectors plainly name one."""
    device_type: str
    """The `type` attribute that it plainly requires, if any."""


def amounts(quantities: object) -> dict[str, int]:
    return {text(name): milli(quantity) or 0 for name, quantity in mapping(quantities).items()}


def read_runtime_class(raw: Json) -> RuntimeClass:
    scheduling = mapping(raw, "scheduling")
    return RuntimeClass(
        texts(scheduling.get("nodeSelector")),
        tuple(objects(scheduling.get("tolerations"))),
        amounts(mapping(raw, "overhead", "podFixed")),
        text(raw.get("handler")),
    )


def read_device_class(raw: Json) -> DeviceClass:
    spec = mapping(raw, "spec")
    vendor = names.DEVICE_CLASSES.get(text(mapping(raw, "metadata").get("name")))
    expressions = (text(mapping(each, "cel").get("expression")) for each in objects(spec.get("selectors")))
    cel = " && ".join(expressions).replace("'", '"')
    # An administrator's own class shows its vendor by the driver that it selects.
    vendor = vendor or next(filter(None, map(names.DEVICE_CLASSES.get, cel.split('"')[1::2])), None)
    # Only in a plain conjunction does every device have to meet each comparison.
    conjunction = "" if re.search(r"\|\||\?|!(?!=)", cel) else cel
    driver, device_type = (
        found[1] if (found := each.search(conjunction)) else "" for each in (_DRIVER, _DEVICE_TYPE)
    )
    return DeviceClass(vendor, text(spec.get("extendedResourceName")), driver, device_type)
