"""Writes the Pod field lists that `check` reads: `python -m tests.support.pod_fields`.

They come from the Kubernetes client's models, which take too long to import for `check` itself.
"""

import json

from kubernetes import client

from webhook.tools.check.layout import FIELDS_FILE

MODELS = {
    "the Pod": [client.V1Pod],
    "metadata": [client.V1ObjectMeta],
    "the Pod's spec": [client.V1PodSpec],
    "a container": [client.V1Container, client.V1EphemeralContainer],
    "a container's resources": [client.V1ResourceRequirements],
    "a container's securityContext": [client.V1SecurityContext],
    "the Pod's securityContext": [client.V1PodSecurityContext],
    "capabilities": [client.V1Capabilities],
    "an env entry": [client.V1EnvVar],
    "an envFrom entry": [client.V1EnvFromSource],
    "a volume mount": [client.V1VolumeMount],
}


def generated():
    fields = {
        place: sorted({field for model in models for field in model.attribute_map.values()})
        for place, models in MODELS.items()
    }
    lines = (f"  {json.dumps(place)}: {json.dumps(listed)}" for place, listed in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    FIELDS_FILE.write_text(generated())
