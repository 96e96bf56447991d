"""What containers really get agrees with the precedence that the rules assume."""

from tests.kubelet.workloads import ONE_GPU, config_map, container, idle_pod
from tests.support.nvml.driver import gpu_uuid

VISIBLE = "NVIDIA_VISIBLE_DEVICES"
GRANTS = {gpu_uuid(0), gpu_uuid(1)}


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def env_from(space, **values):
    space.apply(config_map("settings", values))
    return [{"configMapRef": {"name": "settings"}}]


def test_env_beats_env_from_beats_the_device_plugin_beats_the_image(namespace):
    space = namespace("precedence", None)
    app = container(
        resources=ONE_GPU,
        envFrom=env_from(space, IMAGE_PLUGIN_ENVFROM="envFrom", IMAGE_PLUGIN_ENVFROM_ENV="envFrom"),
        env=[*env(IMAGE_PLUGIN_ENVFROM_ENV="env", TWICE="first"), *env(TWICE="last", **{VISIBLE: "all"})],
    )

    space.run(idle_pod("app", app, container("sidecar")))

    got = space.environment("app")
    assert {name: value for name, value in got.items() if name.startswith("IMAGE")} == {
        "IMAGE": "image",
        "IMAGE_PLUGIN": "plugin",
        "IMAGE_PLUGIN_ENVFROM": "envFrom",
        "IMAGE_PLUGIN_ENVFROM_ENV": "env",
    }
    assert got["TWICE"] == "last"
    # The two faults that the rules exist for.
    assert got[VISIBLE] == "all"
    assert space.environment("app", "sidecar")[VISIBLE] == "all"


def test_a_reference_to_the_device_plugins_variable_expands_in_arguments_but_not_in_env(namespace):
    space = namespace("expansion", None)
    app = container(resources=ONE_GPU, env=env(COPY=f"$({VISIBLE})"))
    app["command"].append(f"$({VISIBLE})")

    space.run(idle_pod("app", app))

    got = space.environment("app")
    argument = space.shell("app", r"tr '\0' '\n' < /proc/1/cmdline").splitlines()[-1]
    assert got[VISIBLE] in GRANTS
    assert (got["COPY"], argument) == (f"$({VISIBLE})", got[VISIBLE])


def test_with_the_label_only_the_grant_is_visible(namespace):
    space = namespace("visible", "enforce")
    app = container(resources=ONE_GPU, env=env(**{VISIBLE: "all"}))
    sidecar = container("sidecar", envFrom=env_from(space, **{VISIBLE: "all"}))

    space.run(idle_pod("app", app, sidecar, container("plain")))

    assert space.environment("app")[VISIBLE] in GRANTS
    assert space.environment("app", "sidecar")[VISIBLE] == "void"
    assert space.environment("app", "plain")[VISIBLE] == "void"


def test_an_index_from_a_config_map_arrives_logical_and_so_do_references_to_it(namespace):
    space = namespace("indices", "enforce")
    app = container(
        resources=ONE_GPU,
        envFrom=env_from(space, CUDA_VISIBLE_DEVICES="1"),
        env=env(DERIVED="on $(CUDA_VISIBLE_DEVICES)"),
    )

    space.run(idle_pod("app", app))

    got = space.environment("app")
    assert (got["CUDA_VISIBLE_DEVICES"], got["DERIVED"]) == ("0", "on 0")
