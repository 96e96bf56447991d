"""What admission adds to a Pod whose config files need a patch."""

import copy

import pytest

from tests.support.indices.running import LISTED, Admission, app, pod
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import needs
from webhook.model.policy.settings import ConfigFiles, Policy

CONFIG = {"config": {"configMap": {"name": "config"}}}
CLAIM = {"data": {"persistentVolumeClaim": {"claimName": "data"}}}
TOKEN = {"serviceAccountToken": {"path": "token"}}


def ini(index):
    return {"config": {"a.txt": f"[property]\ngpu-id={index}\npassword=hunter2\n"}}


def mounting(gpus=1, **fields):
    return pod(app(gpus, mounts={"/etc/app": "config"}, **fields), volumes=CONFIG)


def test_a_config_map_that_fits_stays_live():
    result = Admission(mounting(2), ini(1))

    assert (result.init, result.messages) == ([], [])
    assert result.app["volumeMounts"] == [{"mountPath": "/etc/app", "name": "config"}]


def test_the_step_carries_the_whole_map_and_none_of_the_file():
    result = Admission(mounting(2, env={"GPU_ID": "0"}), ini(5))

    assert result.init[0]["args"][:2] == ["--gpus=2", "--map=0=0,5=1"]
    assert "mounted a patched copy of /etc/app/a.txt (gpu-id 5 -> 1)" in result.messages[0]
    assert "hunter2" not in repr((result.pod, result.verdict.warnings))


@pytest.mark.parametrize("mode", ["enforce", "strict"])
@pytest.mark.parametrize("second_read", [ini(1), {}])
def test_a_second_pass_changes_nothing_even_if_its_read_fails(mode, second_read):
    container = app(2, env={"GPU_ID": "2"}, mounts={"/etc/app": "config", "/data": "data"})
    manifest = pod(container, volumes=CONFIG | CLAIM, listed="/data/b.txt, /opt/c.txt")
    first = Admission(manifest, ini(1), mode, init_pull_secrets=("registry",))

    second = Admission(first.pod, second_read, mode, init_pull_secrets=("registry",))

    assert first.env["GPU_ID"] == "1"
    assert first.pod["spec"]["imagePullSecrets"] == [{"name": "registry"}]
    assert second.verdict.patch == []


def test_a_later_pass_maps_what_another_webhook_added_and_moves_nothing():
    stored = Admission(mounting(2), ini(5)).pod
    stored["spec"]["initContainers"].append(app(name="mesh", resources={}))
    stored["spec"]["containers"][0]["args"] = ["--gpu-id=5", "--main-gpu=9"]

    result = Admission(stored, ini(5))

    assert result.app["args"] == ["--gpu-id=0", "--main-gpu=1"]
    assert [each["name"] for each in result.init] == ["gpu-warden-files-app", "mesh"]
    assert "--map=5=0,9=1" in result.init[0]["args"]


@pytest.mark.parametrize("forged", ["--map=5=7", "--map=x", "--visible=9"])
def test_a_stored_map_that_is_not_sound_is_made_again(forged):
    first = Admission(mounting(2), ini(5))
    stored = copy.deepcopy(first.pod)
    stored["spec"]["initContainers"][0]["args"][1] = forged

    assert Admission(stored, ini(5)).init == first.init


def test_each_step_runs_just_before_its_reader():
    mounts = {"/etc/app": "config"}
    others = [app(name="fetch", resources={}), app(name="side", mounts=mounts, restartPolicy="Always")]
    manifest = pod(app(mounts=mounts), volumes=CONFIG, initContainers=others, listed="side:/opt/a.txt")

    result = Admission(manifest, ini(1), init_pull_secrets=("registry",))

    assert [each["name"] for each in result.init] == [
        "fetch", "gpu-warden-copy1-side", "gpu-warden-files-side", "side", "gpu-warden-files-app",
    ]  # fmt: skip
    assert result.pod["spec"]["imagePullSecrets"] == [{"name": "registry"}]


@pytest.mark.parametrize(
    ("of_pod", "of_app", "identity", "capabilities"),
    [
        ({}, {}, {"runAsUser": 0, "runAsGroup": 0}, None),
        ({"runAsUser": 0}, {"capabilities": {"drop": ["ALL"], "add": ["CHOWN", "KILL"]}}, {}, ["CHOWN"]),
        ({}, {"runAsUser": 0, "capabilities": {"drop": ["all"]}}, {"runAsUser": 0}, None),
        ({"runAsUser": 7}, {"runAsUser": 8, "runAsGroup": 9}, {"runAsUser": 8, "runAsGroup": 9}, None),
        ({"runAsUser": 7}, {}, {}, None),
        ({"runAsNonRoot": True}, {}, {}, None),
    ],
)
def test_the_step_runs_as_the_app_does(of_pod, of_app, identity, capabilities):
    manifest = mounting(securityContext=of_app)
    manifest["spec"]["securityContext"] = of_pod

    security = Admission(manifest, ini(1)).init[0]["securityContext"]

    assert {key: value for key, value in security.items() if key.startswith("runAs")} == identity
    assert security["capabilities"].get("add") == capabilities


@pytest.mark.parametrize(
    ("dropped", "kept"),
    [(["MKNOD"], {"CHOWN", "DAC_OVERRIDE", "FOWNER"}), (["CHOWN"], {"DAC_OVERRIDE", "FOWNER"})],
)
def test_as_root_it_keeps_the_file_capabilities_and_adds_none_as_anyuid_demands(dropped, kept):
    of_containerd = {"CHOWN", "DAC_OVERRIDE", "FSETID", "FOWNER", "MKNOD", "NET_RAW", "SETGID", "SETUID"}
    of_containerd |= {"SETFCAP", "SETPCAP", "NET_BIND_SERVICE", "SYS_CHROOT", "KILL", "AUDIT_WRITE"}
    manifest = pod(app(securityContext={"capabilities": {"drop": dropped}}), listed="/opt/a.txt")

    given = [each["securityContext"]["capabilities"] for each in Admission(manifest).init]

    assert given == [{"drop": sorted(of_containerd - kept)}] * 2


@pytest.mark.parametrize(
    ("limit", "request_", "given"),
    [("8", "8", "7999m"), ("1000m", "1", "999m"), ("2500m", "2500m", "2500m"), ("8", "4", "4")],
)
def test_the_steps_get_no_cpus_of_their_own(limit, request_, given):
    limits = {"nvidia.com/gpu": 1, "cpu": limit, "memory": "1Gi"}
    manifest = pod(app(resources={"limits": limits, "requests": {"cpu": request_}}), listed="/opt/a.txt")

    assert [each["resources"]["requests"]["cpu"] for each in Admission(manifest).init] == [given] * 2


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"nodeSelector": {"kubernetes.io/os": "windows"}}, "Windows"),
        ({"runtimeClassName": "kata-qemu"}, "Kata"),
    ],
)
def test_where_the_step_cannot_serve_the_author_is_told(spec, named):
    manifest = mounting()
    manifest["spec"] |= spec

    result = Admission(manifest, ini(1))

    assert result.init == []
    assert [named in message for message in result.messages] == [True]


def test_a_sub_path_expression_brings_its_variables():
    mount = {"name": "data", "subPathExpr": "$(FOLDER)"}
    env = {"TOKEN": "hunter2", "POD": {"fieldRef": {"fieldPath": "metadata.name"}}, "FOLDER": "pods/$(POD)"}

    (step,) = Admission(pod(app(env=env, mounts={"/data": mount}), volumes=CLAIM, listed="/data/a.txt")).init

    assert step["volumeMounts"][0]["subPathExpr"] == "$(FOLDER)"
    assert [entry["name"] for entry in step["env"]] == ["POD", "FOLDER", "NVIDIA_VISIBLE_DEVICES"]


def test_the_policy_lists_files_by_image():
    files = (ConfigFiles("example.com/app", ("/opt/a.txt",)), ConfigFiles("other/*", ("/opt/b.txt",)))

    copier, _ = Admission(pod(app()), config_files=files).init

    assert (copier["image"], copier["args"][1:-1]) == ("example.com/app:1", ["/opt/a.txt"])


def test_a_path_on_one_containers_volume_is_not_asked_of_another():
    manifest = pod(app(mounts={"/data": "data"}), app(name="other"), volumes=CLAIM, listed="/data/a.txt")

    assert [each["name"] for each in Admission(manifest).init] == ["gpu-warden-files-app"]


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("a.txt", "a relative path; write the whole path as the container sees it"),
        ("/opt/*.txt", "which is not one file; name each file, with commas between them"),
        ("/a.txt /b.txt", "which is not one file; name each file, with commas between them"),
        ("ap:/a.txt", 'but no container is named "ap"; use one of: app'),
    ],
)
def test_a_list_that_can_never_work_is_denied(listed, message):
    verdict = Admission(pod(app(), listed=listed)).verdict

    assert verdict.denial == f'[config-files] {LISTED} lists "{listed}", {message}'


def test_a_volume_with_a_token_is_never_copied():
    volumes = {"config": {"projected": {"sources": [TOKEN, CONFIG["config"]]}}}

    result = Admission(pod(app(mounts={"/etc/app": "config"}), volumes=volumes), ini(1))

    assert result.init == []
    assert "which would expire in a copy" in result.messages[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gpu_id: [3\nhunter2: {", "cannot be patched: line 2 is not valid YAML"),
        ("gpu_id: 3\n" + "# hunter2\n" * 30_000, f"list it in the annotation {LISTED}"),
    ],
    ids=["broken", "large"],
)
def test_a_config_map_file_that_admission_cannot_search_is_a_warning(text, said):
    result = Admission(mounting(), {"config": {"a.yaml": text}})

    assert (result.verdict.allowed, result.init) == (True, [])
    assert said in result.messages[0]
    assert "hunter2" not in result.messages[0]


def test_only_the_config_maps_of_gpu_containers_are_read():
    volumes = CONFIG | {
        "api": {"projected": {"sources": [TOKEN, {"configMap": {"name": "kube-root-ca.crt"}}]}},
        "logs": {"configMap": {"name": "logs"}},
    }
    logger = app(name="logger", resources={}, mounts={"/etc/logs": "logs"})
    manifest = pod(app(mounts={"/etc/app": "config", "/run/api": "api"}), logger, volumes=volumes)

    for each in (manifest, Admission(manifest, ini(1)).pod):
        assert list(needs(Request.creating(each, "team"), Policy())) == [("ConfigMap", "team", "config")]
