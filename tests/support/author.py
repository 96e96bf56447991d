"""An author who does to the letter what a finding says, whichever rule it comes from."""

import copy
import re

import yaml

from tests.support.suggestions import follow_on_pod
from webhook.model.pod.finding import Severity
from webhook.model.pod.patch import applied, assemble
from webhook.model.pod.unvalidated import dig

# The rules whose fix no author can make from the message alone.
CANNOT_BE_FOLLOWED = {
    "config-files": "only the author knows the file's real path",
    "fork-fields": "the API server drops the fields before the webhook sees them",
    "gpu-allowance": "the way out is the administrator's",
    "mig-count": "only the author knows which larger profile will do",
    "privileged-needed": "the way out is a device plugin or an exemption, which is the administrator's",
}


class Author:
    """Changes its own copy of a Pod or a Deployment."""

    def __init__(self, manifest, finding):
        self.manifest = copy.deepcopy(manifest)
        self.finding = finding
        self.pod = self.manifest.get("spec", {}).get("template", self.manifest)
        self.spec = self.pod.get("spec", {})
        self.container = dig(self.pod, finding.container.path) if finding.container else None
        *above, self.key = finding.path or [None]
        self.parent = dig(self.manifest, tuple(above))

    def ask_for(self, resource, amount, container=None):
        resources = (container or self.container).setdefault("resources", {})
        resources.setdefault("limits", {})[resource] = amount
        if resource in resources.get("requests", {}):
            resources["requests"][resource] = amount

    def respell(self, meant):
        for amounts in self.container["resources"].values():
            if self.key in amounts:
                amounts[meant] = amounts.pop(self.key)

    def write(self, meant):
        if self.container:
            self.respell(meant)
        else:
            self.parent[self.key] = meant

    def set_flag(self, flag, value, name=None):
        container = self.container or next(each for each in self.spec["containers"] if each["name"] == name)
        others = [word for word in container["command"] if not word.startswith(f"{flag}=")]
        scripts = [word for word in others if word.endswith(".py")]
        container["command"] = [
            *(word for word in others if word not in scripts),
            f"{flag}={value}",
            *scripts,
        ]

    def add_volume(self, volume, path):
        volume = yaml.safe_load(volume)
        self.spec.setdefault("volumes", []).append(volume)
        self.container.setdefault("volumeMounts", []).append({"name": volume["name"], "mountPath": path})

    def remove_variable(self, name):
        self.container["env"] = [each for each in self.container["env"] if each["name"] != name]

    def remove(self):
        del self.parent[self.key]

    def remove_mount(self, resource, amount):
        self.remove()
        self.ask_for(resource, amount)

    def remove_volume(self):
        name = self.spec["volumes"].pop(self.finding.path[-2])["name"]
        for each in self.spec["containers"]:
            each["volumeMounts"] = [mount for mount in each.get("volumeMounts", ()) if mount["name"] != name]

    def remove_annotation(self, key):
        del self.pod["metadata"]["annotations"][key]

    def move_to_container(self, resource, amount):
        del self.spec["resources"]
        self.ask_for(resource, amount, self.spec["containers"][0])

    def select_node(self, selector):
        del self.spec["nodeName"]
        self.spec.update(yaml.safe_load(selector))

    def correct(self, meant):
        if self.finding.rule == "mode-label":
            self.parent[self.key] = meant
        else:
            self.parent[meant] = self.parent.pop(self.key)

    def retype(self, pattern, plain):
        self.parent[self.key] = re.sub(pattern, plain, self.parent[self.key])

    def use_float16(self):
        self.container["args"] = [word.replace("bfloat16", "float16") for word in self.container["args"]]

    def do(self, order):
        for pattern, act in _ORDERS:
            if match := re.fullmatch(pattern, order):
                return act(self, *match.groups())
        return follow_on_pod(order, self.pod)


_AMOUNT = r'"(\S+): (\d+)"'
_ORDERS = [
    (rf"add {_AMOUNT} under resources.limits(?:, which is the most .*)?", Author.ask_for),
    (rf"write {_AMOUNT}(?: or less| in both)?", Author.ask_for),
    (r"set (\S+) to (\d+)", Author.ask_for),
    (r"ask for (1)", lambda author, amount: author.ask_for(author.key, amount)),
    (r'write "(\S+)"', Author.write),
    (r'ask for "(\S+)" instead', Author.respell),
    (rf"move {_AMOUNT} to resources.limits .*", Author.move_to_container),
    (r'(?:write|add) (-\S+)=(\d+)(?: in container "(\S+)")?', Author.set_flag),
    (r"add the volume (\{.*\}) and mount it at (\S+)", Author.add_volume),
    (r"remove (runtimeClassName) if it uses no GPU", lambda author, field: author.spec.pop(field)),
    (r"remove ([A-Z_]+)", Author.remove_variable),
    (rf"remove that mount and add {_AMOUNT} under resources.limits", Author.remove_mount),
    (r"remove (?:the annotation |(?=hami\.io/))(\S+)", Author.remove_annotation),
    (r'delete one of the two|remove "(?:hostPID|privileged): true".*|remove it.*', Author.remove),
    (r"remove or narrow that volume.*", Author.remove_volume),
    (
        r"remove that from capabilities.add.*",
        lambda author: author.container["securityContext"].pop("capabilities"),
    ),
    (
        r"set (replicas: \d+|strategy: .*)",
        lambda author, field: author.manifest["spec"].update(yaml.safe_load(field)),
    ),
    (r'replace nodeName with "(.*)"', Author.select_node),
    (
        r'add a prefix such as "prefix: (\w+)"',
        lambda author, prefix: author.parent[author.key].update(prefix=prefix),
    ),
    (r'add "(,video)" to it', lambda author, more: author.retype("$", more)),
    (r'type "(\S+)" with plain hyphens', lambda author, flag: author.retype(".+", flag)),
    (r"type straight quotes .*", lambda author: author.retype("[\u201c\u201d]", "")),
    (r'did you mean "?([^"]+)"?\?', Author.correct),
    (r"write float16", Author.use_float16),
]
# What the administrator would have to do, or what the message cannot spell out.
_NOT_THE_AUTHORS = re.compile(
    "add GPU nodes|ask your admin|have that path added|use nodes|use a newer|name each variable"
    "|delete it from|(lower|raise) those"
)


def each_way_out(manifest, finding):
    """The manifest after each choice that the finding gives its author. A repair is made for them."""
    if finding.severity == Severity.FIX:
        template = manifest["spec"].get("template")
        pod = applied(template or manifest, assemble(template or manifest, finding.edits))
        yield {**manifest, "spec": {**manifest["spec"], "template": pod}} if template else pod
        return
    further = re.findall(r", also (.*?)\.(?: |$)", finding.advice)
    for choice in finding.fix.split(", or "):
        if not _NOT_THE_AUTHORS.match(choice):
            author = Author(manifest, finding)
            for order in (*choice.split(", and "), *further):
                author.do(order)
            yield author.manifest
