import pytest

from tests.support.builders import PRIVILEGED, gpu_pod
from webhook.sandbox.processes import wait_until

pytestmark = pytest.mark.usefixtures("webhook")


def about_privileged(plane, team):
    events = plane.api.get(f"/api/v1/namespaces/{team}/events")["items"]
    return [
        (each["involvedObject"]["name"], each["reason"])
        for each in events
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

    last = plane.api.create(unnamed(), team)["metadata"]["name"]

    wait_until(lambda: (last, "GPUPodChanged") in about_privileged(plane, team), "the last Event")
    assert about_privileged(plane, team).count(("owner", "GPUPodChanged")) == 1
