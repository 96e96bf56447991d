"""Sound objects hear nothing, and the faults that look like them are still told."""

import pytest

from tests.support import needless
from tests.support.builders import NVD, Answer, cluster, env_of
from tests.support.custom_kinds import custom, pytorch_job
from tests.support.fleets import (
    GPU,
    NVIDIA_CLASS,
    container,
    device_class,
    discovered,
    gpu_node,
    hami_node,
    judged,
    node,
    node_pool,
    pod_asking,
    resource_slice,
    said,
    with_handlers,
)
from tests.support.needless import VLLM, holding, ray_cluster, running, tensor_fusion
from webhook.model.gpu.names import Resource
from webhook.model.gpu.vendors import Unit
from webhook.model.policy.settings import Policy

RENAMED = "nvidia.com/vgpu"
EVERY_CARD = [{"name": NVD, "value": "all"}]


@pytest.mark.parametrize(
    "sound", [*needless.PODS, *needless.SHARED_BY_OTHERS, *needless.CUSTOM, *needless.RUNTIMES]
)
def test_a_sound_object_draws_nothing(sound):
    assert Answer(sound).messages == []


@pytest.mark.parametrize(
    ("rule", "faulty", "words"),
    [
        ("gpu-wanted", running("mpirun -np 2 python fit.py --device cuda --host db"), "--device cuda"),
        ("gpu-wanted", running("mpirun -H localhost:2 python fit.py --device cuda"), "--device cuda"),
        ("gpu-wanted", running("ray job submit -- true; nvidia-smi"), "runs nvidia-smi"),
        ("gpu-wanted", running("vllm serve m -tp 4"), f'add "{GPU}: 4"'),
        ("gpu-wanted", running("CUDA_VISIBLE_DEVICES=0,1 python fit.py"), f'add "{GPU}: 2"'),
        ("gpu-wanted", running("serve", env=EVERY_CARD), "time-slicing"),
        ("gpu-wanted", ray_cluster(container({}), container({}), **{"num-gpus": "2"}), f'add "{GPU}: 2"'),
        (
            "gpu-wanted",
            custom(
                "serving.kserve.io/v1beta1",
                "InferenceService",
                predictor={"containers": [container({}, image=VLLM)]},
            ),
            "runs vLLM",
        ),
        ("gpu-count", running("vllm serve m -tp 2 -dp 4 --data-parallel-rank 1", {GPU: 1}), "needs 2 GPUs"),
        ("gpu-count", running("vllm serve m -tp 2", {f"{GPU}mem": 900, GPU: 1}), f"set {GPU} to 2"),
        ("gpu-count", pytorch_job(1, nprocPerNode="4"), "the job needs 4 GPUs for nprocPerNode=4"),
        ("toleration-key", pod_asking(tolerations=[{"key": "nvidia.com/GPU"}]), f'write "{GPU}"'),
    ],
)
def test_a_fault_is_still_told(rule, faulty, words):
    assert words in said(rule, faulty, None)


@pytest.mark.parametrize(
    ("line", "is_told"),
    [
        ("torchrun fit.py", True),
        ("torchrun --nproc-per-node=1 fit.py", False),
        ("torchrun fit.py gloo", False),
    ],
)
def test_a_jobs_process_count_reaches_torchrun_unless_its_own_flag_wins(line, is_told):
    roles = {"Worker": {"template": holding(running(line, {GPU: 1})["spec"]["containers"][0])}}
    job = custom("kubeflow.org/v1", "PyTorchJob", nprocPerNode="2", pytorchReplicaSpecs=roles)

    assert bool(said("gpu-count", job, None)) == is_told


def test_a_misspelt_request_is_not_also_told_to_ask_for_one():
    assert said("gpu-wanted", running("serve", {"nvidia.com/GPU": 4}, env=EVERY_CARD), None) == ""


def test_a_toleration_that_may_be_meant_is_left_alone():
    def tolerating(*keys):
        return pod_asking(tolerations=[{"key": key, "operator": "Exists"} for key in keys])

    assert said("toleration-key", tolerating("gpu", "nvidia-gpu", "nvidia.com/gpu-shared"), None) == ""
    assert said("toleration-key", tolerating("nvidia/gpu", GPU), None) == ""
    assert (
        said("toleration-key", tolerating("nvidia/gpu"), [gpu_node(taints=["nvidia/gpu:NoSchedule"])]) == ""
    )


@pytest.mark.parametrize("shared", needless.SHARED_BY_OTHERS)
def test_another_sharing_system_is_spared_in_enforce_and_told_in_strict(shared):
    strict = Answer(shared, "strict")

    assert Answer(shared).object == shared
    assert env_of(strict.object)[NVD] == "void"
    assert strict.told == [("gpu-wanted", "warn")]


def test_tensor_fusion_spares_only_the_containers_that_it_names():
    admitted = Answer(tensor_fusion(container({}, "proxy"), container({}), named="app")).object

    assert [env_of(admitted, index) for index in (0, 1)] == [{NVD: "void"}, {}]


@pytest.mark.parametrize("limits", [{RENAMED: 1, f"{GPU}mem": 2000}, {f"{GPU}mem": 2000}])
def test_hami_may_count_under_another_name(limits):
    registered = {**node("hami", {RENAMED: 10}), "metadata": hami_node()["metadata"]}

    for each in (registered, node("bare", {RENAMED: 10})):
        assert said("gpu-fit", pod_asking(limits), [each]) == ""
        assert f'add "{RENAMED}: 1"' in said("gpu-wanted", running("nvidia-smi"), [each])


def test_strict_adds_no_second_count_beside_one_that_the_policy_lists():
    share, facts = pod_asking({RENAMED: 1, f"{GPU}mem": 2000}), cluster(node("a", {RENAMED: 10}))
    listing = Policy(resources={RENAMED: Resource("nvidia", Unit.DEVICES)})

    assert Answer(share, "strict", policy=listing, facts=facts).messages == []
    assert f"If {RENAMED} is the count here" in Answer(share, "strict", facts=facts).messages[0]


@pytest.mark.parametrize(
    ("objects", "own_class", "is_told"),
    [
        ([gpu_node(), NVIDIA_CLASS], None, True),
        ([gpu_node(), {**NVIDIA_CLASS, "metadata": {"name": "nvidia-cdi"}}], None, False),
        ([gpu_node(), {**NVIDIA_CLASS, "metadata": {"name": "nvidia-cdi"}}], "nvidia-legacy", True),
        ([with_handlers(gpu_node(), "nvidia", "nvidia-cdi"), NVIDIA_CLASS], None, False),
        ([gpu_node(labels={"nvidia.com/gpu.deploy.container-toolkit": "true"})], None, False),
        (None, "nvidia-cdi", False),
    ],
)
def test_under_cdi_the_capabilities_do_not_matter(objects, own_class, is_told):
    env = [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute"}]
    encoder = running("ffmpeg -c:v h264_nvenc out.mp4", {GPU: 1}, env=env)
    encoder["spec"]["runtimeClassName"] = own_class

    assert bool(said("driver-libraries", encoder, objects)) == is_told


@pytest.mark.parametrize(("handler", "injected"), [("runc", None), ("nvidia", "nvidia")])
def test_a_node_that_dra_serves_must_have_the_handler_too(handler, injected):
    serving = device_class()
    serving["spec"]["extendedResourceName"] = GPU
    objects = [with_handlers(node("dra"), handler), resource_slice("dra", 2), serving, NVIDIA_CLASS]

    assert judged(pod_asking(), objects)[1]["spec"].get("runtimeClassName") == injected


@pytest.mark.parametrize("label", ["topology.ebs.csi.aws.com/zone", "topology.disk.csi.azure.com/zone"])
def test_karpenter_takes_a_disk_drivers_zone_for_its_own(label):
    zoned = pod_asking(nodeSelector={label: "a"})

    assert said("gpu-fit", zoned, [node_pool(limit=8)]) == ""
    assert said("gpu-fit", zoned, [node_pool("topology.kubernetes.io/zone In a,b", limit=8)]) == ""
    assert "zone In b" in said("gpu-fit", zoned, [node_pool("topology.kubernetes.io/zone In b", limit=8)])


def test_a_mig_typo_is_answered_with_a_profile_of_the_pods_own_card():
    typo = {"nvidia.com/mig-1g.12g": 1}
    selecting = pod_asking(typo, nodeSelector={"cloud.google.com/gke-accelerator": "nvidia-a100-80gb"})
    uncut = node("a30", {GPU: 1}, discovered("NVIDIA-A30", strategy="mixed"))

    assert "mig-1g.12gb" in said("mig-profile", pod_asking(typo), None)
    assert "mig-1g.10gb" in said("mig-profile", selecting, None)
    assert "mig-1g.6gb" in said("mig-profile", pod_asking(typo), [uncut])


@pytest.mark.parametrize(("key", "told"), [("roleTemplates", []), ("roles", [("gpu-wanted", "warn")])])
def test_a_template_that_roles_patch_need_not_ask_for_the_gpu(key, told):
    entries = {key: [{"name": "base", "template": holding(container({}, image=VLLM))}]}

    assert Answer(custom("workloads.x-k8s.io/v1alpha2", "RoleBasedGroup", **entries)).told == told


@pytest.mark.parametrize(
    "wrapper", ["dumb-init --rewrite 15:2 --", "micromamba run -a stdout --label job -e A=1 -n torch"]
)
def test_a_wrappers_flags_do_not_hide_the_app(wrapper):
    (message,) = Answer(running(f"{wrapper} vllm serve m -tp 2", {GPU: 1})).messages

    assert "vLLM needs 2 GPUs" in message
