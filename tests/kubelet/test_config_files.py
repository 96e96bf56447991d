"""A container reads gpu-id=0 at its config's own path, while the source still says 1."""

import pytest

from tests.kubelet.guest import PATIENCE
from tests.kubelet.images import GUEST_FILES
from tests.kubelet.workloads import ONE_GPU, config_map, container, idle_pod
from webhook.tools.demo.processes import wait_until

SOURCE = (GUEST_FILES / "config.txt").read_text()
PATCHED = SOURCE.replace("gpu-id=1", "gpu-id=0")
PATHS = {
    "ConfigMap": "/etc/app/config.txt",
    "ConfigMap subPath": "/etc/single.txt",
    "shared volume": "/data/config.txt",
    "image": "/opt/app/config.txt",
}
USERS = {"as-root": {}, "as-user": {"runAsUser": 1000, "runAsGroup": 1000, "runAsNonRoot": True}}
MOUNTS = [
    {"name": "config", "mountPath": "/etc/app"},
    {"name": "config", "mountPath": "/etc/single.txt", "subPath": "config.txt"},
    {"name": "shared", "mountPath": "/data"},
]


def reader(name):
    """Its witness has the same image and mounts but no GPU, so it sees the sources."""
    return idle_pod(
        name,
        container(resources=ONE_GPU, volumeMounts=MOUNTS),
        container("witness", volumeMounts=MOUNTS),
        annotations={"gpu-warden.io/config-files": "app:/data/config.txt,app:/opt/app/config.txt"},
        securityContext=USERS[name],
        volumes=[
            {"name": "config", "configMap": {"name": "config"}},
            {"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}},
        ],
    )


@pytest.fixture(scope="module")
def space(module_namespace):
    space = module_namespace("configs", "enforce")
    size = {"storage": "1Mi"}
    shared = {"apiVersion": "v1", "metadata": {"name": "shared"}}
    access = {"accessModes": ["ReadWriteMany"]}
    space.apply(
        shared
        | {
            "kind": "PersistentVolume",
            "spec": access | {"capacity": size, "hostPath": {"path": "/srv/shared"}},
        }
    )
    space.apply(
        shared | {"kind": "PersistentVolumeClaim", "spec": access | {"resources": {"requests": size}}}
    )
    space.apply(config_map("config", {"config.txt": SOURCE}))
    space.run(*map(reader, USERS))
    return space


def configs(space, name, container="app"):
    return {source: space.shell(name, f"cat {path}", container) for source, path in PATHS.items()}


def app_status(space, name):
    return next(each for each in space.pod(name)["status"]["containerStatuses"] if each["name"] == "app")


@pytest.mark.parametrize(("name", "uid"), [("as-root", "0"), ("as-user", "1000")])
def test_the_app_reads_0_and_the_source_says_1(space, name, uid):
    assert space.shell(name, "id -u").strip() == uid
    assert configs(space, name) == dict.fromkeys(PATHS, PATCHED)
    assert configs(space, name, "witness") == dict.fromkeys(PATHS, SOURCE)


def test_a_write_beside_the_config_reaches_the_shared_volume(space):
    space.shell("as-user", "echo built > /data/model.engine")

    assert space.shell("as-root", "cat /data/model.engine") == "built\n"
    assert space.shell("as-root", "ls -A /data", "witness").split() == ["config.txt", "model.engine"]


@pytest.mark.parametrize("name", USERS)
def test_it_holds_after_a_container_restart(space, name):
    restart_app(space, name)

    assert configs(space, name) == dict.fromkeys(PATHS, PATCHED)


def restart_app(space, name):
    restarts = app_status(space, name)["restartCount"]
    space.shell(name, "touch /dev/shm/stop-app")
    wait_until(lambda: app_status(space, name)["restartCount"] > restarts, "the restart", PATIENCE)
    space.wait_until_ready(name)


def test_it_holds_after_a_config_map_update_and_a_further_restart(space):
    updated = SOURCE.replace("lobby", "garage")

    space.apply(config_map("config", {"config.txt": updated}))

    for name in USERS:
        wait_until(
            lambda n=name: configs(space, n, "witness")["ConfigMap"] == updated, "the update", PATIENCE
        )
        assert configs(space, name) == dict.fromkeys(PATHS, PATCHED)
    restart_app(space, "as-user")
    assert configs(space, "as-user") == dict.fromkeys(PATHS, PATCHED)


def test_it_holds_when_the_pod_starts_afresh_as_after_a_reboot(space, namespace):
    """The init step then runs again over its own output, and takes a new snapshot."""
    newest = SOURCE.replace("lobby", "roof")
    space.apply(config_map("config", {"config.txt": newest}))
    wait_until(lambda: configs(space, "as-user", "witness")["ConfigMap"] == newest, "the update", PATIENCE)
    node = namespace("node", None)
    node.run(idle_pod("shell", container(securityContext={"privileged": True}), hostPID=True))
    uid, restarts = space.pod("as-user")["metadata"]["uid"], app_status(space, "as-user")["restartCount"]

    node.shell("shell", f"kill -9 $(grep -l {uid} /proc/[0-9]*/cgroup | cut -d/ -f3) || true")

    wait_until(lambda: app_status(space, "as-user")["restartCount"] > restarts, "the restart", PATIENCE)
    space.wait_until_ready("as-user")
    snapshot = newest.replace("gpu-id=1", "gpu-id=0")
    assert list(configs(space, "as-user").values()) == [snapshot, snapshot, PATCHED, PATCHED]
