"""Each route to a GPU that was not granted, in each mode, on a real API server."""

import pytest

from tests.support.builders import NVD, env_of, gpu_pod
from tests.support.routes import CONFIG_MAPS, ROUTES
from webhook.engine.catalog import GUARDS

pytestmark = pytest.mark.usefixtures("webhook")
modes = pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])


def isolation_rules(messages):
    return {rule for rule in GUARDS for message in messages if f"[{rule}]" in message}


def as_the_author_sees_it(admitted):
    """Without what every Pod gets: the token mount, the RuntimeClass, and the silent variables."""
    containers = admitted["spec"]["containers"] + admitted["spec"].get("initContainers", [])
    annotations = admitted["metadata"].get("annotations", {})
    return (
        [each.get("securityContext") for each in containers],
        [
            [
                entry
                for entry in each.get("env", [])
                if entry.get("value", "") not in ("", "void") or "valueFrom" in entry
            ]
            for each in containers
        ],
        [key for key in annotations if not key.startswith("gpu-warden.io/")],
    )


@pytest.fixture
def submit(plane, namespace, mode):
    team = namespace(mode)
    for name, data in CONFIG_MAPS.items():
        plane.api.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}, team
        )
    return lambda sent: plane.api.submit(sent, team, dry_run=True)


@modes
def test_each_route_is_repaired_warned_of_or_denied(submit, mode, subtests):
    for name, route in ROUTES.items():
        with subtests.test(name):
            expected = "warn" if mode == "warn" else getattr(route, mode)

            answer = submit(route.pod)

            assert answer.ok == (expected != "deny"), answer.message
            assert route.rule in isolation_rules([answer.message] if expected == "deny" else answer.warnings)
            if answer.ok:
                assert (as_the_author_sees_it(answer.body) != as_the_author_sees_it(route.pod)) == (
                    expected == "fix"
                )


@modes
def test_each_harmless_twin_passes_untouched(submit, subtests):
    for name, route in ROUTES.items():
        with subtests.test(name):
            answer = submit(route.twin)

            assert as_the_author_sees_it(answer.json()) == as_the_author_sees_it(route.twin)
            assert isolation_rules(answer.warnings) == set()


@modes
def test_kubectl_debug(plane, namespace, mode):
    team = namespace(mode)
    path = plane.api.path_of(plane.api.create(gpu_pod(), team))

    def debug(profile):
        return plane.kubectl("debug", "-n", team, "p", "--image=cuda", f"--profile={profile}", check=False)

    harmless, sysadmin = debug("baseline"), debug("sysadmin")

    assert (harmless.returncode, sysadmin.returncode) == (0, int(mode == "strict"))
    assert '[privileged] ephemeral container "debugger-' in sysadmin.stderr
    assert env_of(plane.api.get(path), 0, "ephemeralContainers").get(NVD) == (
        None if mode == "warn" else "void"
    )


@modes
def test_a_device_annotation_added_later(plane, namespace, mode):
    team = namespace(mode)
    path = plane.api.path_of(plane.api.create(gpu_pod(), team))

    added = plane.kubectl("annotate", "-n", team, "pod", "p", "cdi.k8s.io/x=nvidia.com/gpu=all", check=False)

    assert "[device-annotation]" in added.stderr
    assert added.returncode == int(mode == "strict")
    assert ("cdi.k8s.io/x" in plane.api.get(path)["metadata"].get("annotations", {})) == (mode == "warn")
