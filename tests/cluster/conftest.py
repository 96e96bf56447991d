"""A real control plane for each test process, and the webhook in front of it."""

import itertools
from contextlib import ExitStack

import pytest

from tests.support.control_plane import ControlPlane
from tests.support.warden import Warden
from webhook.tools.demo.control_plane import CONTROLLER_MANAGER, SCHEDULER

_serial = itertools.count(1)


@pytest.fixture(scope="session")
def plane():
    """Shared: etcd and the API server, no nodes, and the RuntimeClass `nvidia`. Leave it as found."""
    with ControlPlane() as control_plane:
        control_plane.add_runtime_class("nvidia")
        yield control_plane


@pytest.fixture
def private_plane():
    """Starts bare control planes that a test may break. Takes ControlPlane's arguments."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(ControlPlane(**options))


@pytest.fixture(scope="module")
def controllers(plane):
    plane.start_controllers()
    yield
    plane.stop(CONTROLLER_MANAGER)


@pytest.fixture(scope="module")
def scheduler(plane):
    plane.start_scheduler()
    yield
    plane.stop(SCHEDULER)


@pytest.fixture(scope="session")
def shared_warden(plane):
    warden = Warden(plane)
    warden.start()
    return warden


@pytest.fixture
def wardens():
    """The webhooks that this test has asked for. The last one is registered."""
    return []


@pytest.fixture
def webhook(shared_warden, wardens):
    """The webhook with its default policy, registered for this test alone."""
    shared_warden.register()
    wardens.append(shared_warden)
    yield shared_warden
    shared_warden.unregister()


@pytest.fixture
def webhook_with(plane, wardens):
    """Starts another webhook and registers it in place of any other. Takes Warden's arguments."""
    with ExitStack() as stack:

        def start(policy=None, **options):
            wardens.append(stack.enter_context(Warden(plane, policy=policy, **options)))
            return wardens[-1]

        yield start


@pytest.fixture
def namespace(plane):
    """Makes a namespace in a mode (None: unlabelled) and gives its name. Its Pods go with the test."""
    names = []

    def create(mode="enforce", labels=None):
        names.append(plane.create_namespace(f"test-{next(_serial)}", mode, labels))
        return names[-1]

    yield create
    for name in names:
        for resource in ("cronjobs", "jobs"):
            plane.api.delete(f"/apis/batch/v1/namespaces/{name}/{resource}")
        for resource in ("deployments", "statefulsets", "daemonsets", "replicasets"):
            plane.api.delete(f"/apis/apps/v1/namespaces/{name}/{resource}")
        plane.api.delete(f"/api/v1/namespaces/{name}/pods")


@pytest.fixture
def fleet(plane, wardens):
    """Replaces the nodes for this test, and waits until its webhook has seen them."""
    waited = set()

    def set_nodes(nodes, wait=True):
        plane.set_nodes(nodes)
        if wait and wardens:
            wardens[-1].wait_for_nodes()
            waited.add(wardens[-1])

    yield set_nodes
    plane.set_nodes([])
    for warden in waited:
        if warden.process.popen.poll() is None:
            warden.wait_for_nodes()


@pytest.fixture(scope="session")
def client(plane):
    """The official Python client's ApiClient, as in `CoreV1Api(client)`."""
    from kubernetes import config

    with config.new_client_from_config(str(plane.kubeconfig)) as api_client:
        yield api_client
