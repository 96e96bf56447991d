import pytest

from tests.support.builders import PRIVILEGED, container, gpu_pod, node
from webhook.tools.demo.processes import wait_until

pytestmark = pytest.mark.usefixtures("webhook")


def events(plane, team):
    return plane.api.get(f"/api/v1/namespaces/{team}/events")["items"]


def about_privileged(plane, team):
    return [
        (each["involvedObject"]["name"], each["reason"])
        for each in events(plane, team)
        if "[privileged]" in each["message"]
    ]


def unnamed(**metadata):
    return gpu_pod(securityContext=PRIVILEGED) | {"metadata": {"generateName": "p-", **metadata}}


@pytest.mark.parametrize(
    ("mode", "words"), [("enforce", "gpu-warden removed"), ("warn", "enforce would remove")]
)
def test_kubectl_describe_shows_a_finding_but_a_dry_run_leaves_none(plane, namespace, mode, words):
    team = namespace(mode)
    plane.api.submit(unnamed(), team, dry_run=True).json()

    name = plane.api.create(unnamed(), team)["metadata"]["name"]

    wait_until(lambda: about_privileged(plane, team), "the Event")
    assert words in plane.kubectl("describe", "pod", "-n", team, name).stdout.partition("\nEvents:")[2]
    assert [subject for subject, _ in about_privileged(plane, team)] == [name]


def test_replicas_make_one_event_on_their_owner(plane, namespace):
    team = namespace()
    owner = {"apiVersion": "example.com/v1", "kind": "Fleet", "name": "owner", "uid": "1", "controller": True}
    for _ in range(5):
        plane.api.create(unnamed(ownerReferences=[owner]), team)

    def counts():
        found = [each for each in events(plane, team) if "[privileged]" in each["message"]]
        return [(each["involvedObject"]["name"], each.get("series", {}).get("count")) for each in found]

    wait_until(lambda: counts() == [("owner", 5)], "the count of the repeats")
    assert "(x5 over" in plane.kubectl("events", "-n", team).stdout


def test_routine_repairs_leave_no_event(plane, namespace, fleet):
    fleet([node(offers={"nvidia.com/gpu": "2"})])
    team = namespace()
    sound = gpu_pod()
    sound["spec"]["containers"].append(container("sidecar"))
    stored = plane.api.create(sound, team)

    last = plane.api.create(unnamed(), team)["metadata"]["name"]

    wait_until(lambda: about_privileged(plane, team), "the later Pod's Event")
    assert stored["spec"]["runtimeClassName"] == "nvidia"
    assert {each["involvedObject"]["name"] for each in events(plane, team)} == {last}


def test_a_pod_admitted_without_its_config_map_says_so_in_an_annotation_and_an_event(plane, namespace):
    team = namespace()

    stored = plane.api.create(gpu_pod(envFrom=[{"configMapRef": {"name": "later"}}]), team)

    (event,) = wait_until(lambda: events(plane, team), "the Event")
    assert (event["type"], event["count"]) == ("Warning", 1)
    assert 'ConfigMap "later" does not exist yet, so its GPU indices were not checked' in event["message"]
    assert event["message"] in stored["metadata"]["annotations"]["gpu-warden.io/changes"]
