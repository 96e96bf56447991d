"""The init step under what only a node enforces: users, file modes and memory limits."""

from tests.kubelet.guest import PATIENCE
from tests.kubelet.images import GUEST_FILES, USER_IMAGE
from tests.kubelet.workloads import ONE_GPU, config_map, container, idle_pod
from webhook.tools.demo.processes import wait_until

SOURCE = (GUEST_FILES / "config.txt").read_text()
PATCHED = SOURCE.replace("gpu-id=1", "gpu-id=0")
MOUNTS = [{"name": "config", "mountPath": "/etc/app"}]
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "config"},
    "stringData": {"config.txt": SOURCE},
}


def listing(path):
    return {"gpu-warden.io/config-files": path}


def secret_volume(mode):
    return [{"name": "config", "secret": {"secretName": "config", "defaultMode": mode}}]


def test_a_private_file_of_the_images_own_user(namespace):
    space = namespace("image-user", "enforce")

    space.run(
        idle_pod(
            "app", container(image=USER_IMAGE, resources=ONE_GPU), annotations=listing("/opt/app/config.txt")
        )
    )

    assert space.shell("app", "id -u; cat /opt/app/config.txt") == f"1234\n{PATCHED}"


def test_a_secret_that_only_the_images_root_can_read(namespace):
    space = namespace("root-secret", "enforce")
    space.apply(SECRET)
    app = container(resources=ONE_GPU, volumeMounts=MOUNTS)

    space.run(idle_pod("app", app, annotations=listing("/etc/app/config.txt"), volumes=secret_volume(0o400)))

    assert space.shell("app", "cat /etc/app/config.txt") == PATCHED


def test_a_config_map_for_the_images_own_user(namespace):
    space = namespace("image-user-map", "enforce")
    space.apply(config_map("config", {"config.txt": SOURCE}))
    app = container(image=USER_IMAGE, resources=ONE_GPU, volumeMounts=MOUNTS)

    space.run(idle_pod("app", app, volumes=[{"name": "config", "configMap": {"name": "config"}}]))

    assert space.shell("app", "id -u; cat /etc/app/config.txt") == f"1234\n{PATCHED}"


def test_a_private_file_that_the_pods_own_init_container_wrote(namespace):
    space = namespace("written", "enforce")
    writer = container("writer", image=USER_IMAGE, volumeMounts=MOUNTS)
    writer["command"] = ["cp", "-p", "/opt/app/config.txt", "/etc/app"]
    app = container(image=USER_IMAGE, resources=ONE_GPU, volumeMounts=MOUNTS)
    spec = {"initContainers": [writer], "volumes": [{"name": "config", "emptyDir": {}}]}

    space.run(idle_pod("app", app, annotations=listing("/etc/app/config.txt"), **spec))

    assert space.shell("app", "cd /etc/app; stat -c '%u %a' *; cat config.txt") == f"1234 600\n{PATCHED}"


def test_mounts_inside_a_patched_read_only_config_map(namespace):
    space = namespace("nested", "enforce")
    space.apply(config_map("config", {"config.txt": SOURCE}))
    space.apply(config_map("inner", {"config.txt": SOURCE}))
    mounts = [
        {"name": "config", "mountPath": "/etc/app", "readOnly": True},
        {"name": "inner", "mountPath": "/etc/app/inner"},
        {"name": "cache", "mountPath": "/etc/app/cache"},
    ]
    volumes = [{"name": name, "configMap": {"name": name}} for name in ("config", "inner")]
    app = container(image=USER_IMAGE, resources=ONE_GPU, volumeMounts=mounts)

    space.run(idle_pod("app", app, volumes=[*volumes, {"name": "cache", "emptyDir": {}}]))

    assert space.shell("app", "cd /etc/app; touch cache/a && cat config.txt inner/config.txt") == PATCHED * 2


def restricted_pod(path, **spec):
    """It names no user, so the step cannot run as the image's, and may not run as root."""
    app = container(
        image=USER_IMAGE,
        resources={"limits": {"nvidia.com/gpu": "1", "cpu": "500m", "memory": "32Mi"}},
        securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        volumeMounts=MOUNTS,
    )
    confined = {"runAsNonRoot": True, "fsGroup": 2000, "seccompProfile": {"type": "RuntimeDefault"}}
    volumes = secret_volume(0o440)
    return idle_pod("app", app, annotations=listing(path), securityContext=confined, volumes=volumes, **spec)


def failure_of_the_step(space):
    wait_until(lambda: space.pod("app")["status"]["phase"] != "Pending", "the init step", PATIENCE)
    return space.pod("app")["status"]["initContainerStatuses"][-1]["state"]["terminated"].get("message", "")


def test_a_small_guaranteed_pod_under_restricted_with_a_secret_for_its_group(namespace):
    space = namespace("restricted", "strict", RESTRICTED)
    space.apply(SECRET)

    space.run(restricted_pod("/etc/app/config.txt"))

    assert space.shell("app", "cat /etc/app/config.txt") == PATCHED
    assert space.pod("app")["status"]["qosClass"] == "Guaranteed"


def test_a_private_image_file_under_restricted_asks_for_run_as_user_which_cures_it(namespace):
    space = namespace("restricted-image", "strict", RESTRICTED)
    space.apply(SECRET)
    manifest = restricted_pod("/opt/app/config.txt", restartPolicy="Never")

    space.create_pod(manifest)
    assert "set securityContext.runAsUser" in failure_of_the_step(space)

    space.remove_pods()
    manifest["spec"]["securityContext"]["runAsUser"] = 1234
    space.run(manifest)
    assert space.shell("app", "cat /opt/app/config.txt") == PATCHED


def test_a_missing_file_is_named_in_the_pods_status(namespace):
    space = namespace("missing", "enforce")
    app = container(resources=ONE_GPU, volumeMounts=MOUNTS)
    volumes = [{"name": "config", "emptyDir": {}}]

    space.create_pod(
        idle_pod(
            "app", app, annotations=listing("/etc/app/absent.txt"), volumes=volumes, restartPolicy="Never"
        )
    )

    assert "/etc/app/absent.txt" in failure_of_the_step(space)
