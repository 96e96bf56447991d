"""Configs and command lines as apps have them. «3|0» is 3 before the rewrite and 0 after it, on one GPU."""

# ruff: noqa: E501

import re

FILES = {
    "deepstream_app.txt": """\
# gpu-id=7 was the old card
[application]
global-gpu-id=«3|0»

[source0]
type=1
camera-v4l2-dev-node=3
gpu-id = «3|0»   # decoder

[primary-gie]
gpu-id=«3|0»
model-engine-file=net_b1_gpu3_fp16.engine
config-file=pgie.txt
""",
    "deepstream_app.yml": "application:\n  global-gpu-id: «2|0»\nstreammux:\n  gpu-id: «2|0» # gpu-id: 2\n",
    "inferserver.txt": '# gpu_ids: [4]\ninfer_config {\n  gpu_ids: [«1|0»]\n  backend { inputs: [ { name: "gpu:1" } ] }\n}\n',
    "inferserver.yml": "infer_config {\n  unique_id: 5\n  gpu_ids: «1|0»\n}\n",
    "inferserver_colon.yml": "infer_config: {\n  unique_id: 5\n  gpu_ids: [«1|0»]\n}\n",
    "sources.csv": 'enable,uri,gpu-id,num-sources\n1,"rtsp://a/1,2",«2|0»,2\n#1,b,5,1\n1,file:///b.mp4,«3|0»,3',
    "sources_excel.csv": 'Cameras of hall 2\nenable;gpu-id;type\n1;"«2|0»";3\n\n1;«2|0».0;3\n',
    "config.pbtxt": """\
name: "net_gpu1"
max_batch_size: 8
instance_group [
  { count: 2, kind: KIND_GPU, gpus: [ «2, 3|0» ] },
  { count: 3 gpus: «2|0» }
]
parameters: { key: "gpu_device_ids" value: { string_value: "«2,3|0,0»" } }
parameters { key: "threads" value { string_value: "4" } }
""",
    "triton.json": '{"instance_group": [{"count": 2, "gpus": «2|0»}]}',
    "nvinfer.yml": "[property]\ngpu-id=«1|0»\n",
    "frigate.yml": """\
detectors:
  a: {type: tensorrt, device: «1|0»}
  b: {device: "«1|0»", type: onnx}
  coral: {type: edgetpu, device: 1}
ffmpeg:
  gpu: «1|0»
  hwaccel_args: -hwaccel cuda -hwaccel_device «1|0» -threads 2
""",
    "ultralytics.yaml": "model: yolo11n.pt\nimgsz: 640\ndevice: «2|0»\nworkers: 2\n",
    "lightning.yaml": "trainer:\n  accelerator: gpu\n  devices:\n  - «2\n  - 3|0»\n  num_nodes: 2\n",
    "lightning_string.yaml": 'trainer: {devices: "«2,3|0,»"}\n',
    "not_lightning.yaml": "gpus: '«2,3|0»'\ndevices: «2,3|'0'»\n",
    "lightning_flat.yaml": "gpus: '«2,3|0,»'\nmax_epochs: 3\n",
    "sourced.env": 'if [ -z "$TAG" ]; then\n  export TAG=latest\nfi\nexport CUDA_VISIBLE_DEVICES=«2|0»\n',
    "accelerate.yaml": "compute_environment: LOCAL_MACHINE\ngpu_ids: «2,3|'0'»\nnum_processes: 2\n",
    "yacs.yaml": "GPUS: («2, 3|0,»)\nWORKERS: 4\nBATCH_SIZE_PER_GPU: 4\n",
    "commented_list.yaml": "gpu_ids:\n  - «2|0» # left\n  «- 3| » # right\nseed: 3\n",
    "per_worker.yaml": "worker_gpu_ids: [«2, 3|0, 0»]\ngpu_ids: [«2, 2, 3|0, 0, 0»]\n",
    "empty_entry.yaml": "gpu_ids: [«2, '', 3|0, '', 0»]\n",
    "anchors.yaml": "a: {gpu_id: &card «3|0»}\nb: {gpu_id: *card}\n",
    "unicode.yaml": "# 显卡 🙂\nnote: größe\ndevice: !!str cuda:«1|0»\n",
    "documents.yaml": "gpuId: «1|0»\n---\nGPU_ID: '«2|0»'\n",
    "paddle.yml": "op:\n  det:\n    local_service_conf:\n      device_type: 1\n      devices: '«2|0»'\n",
    "omni.yaml": 'stage_args:\n- runtime:\n    devices: "«1|0»"\n- runtime:\n    devices: "«2|0»"\n',
    "onnx.yaml": "providers:\n- [CUDAExecutionProvider, {device_id: «1|0»}]\n",
    "whisper.yaml": "asr: {device: cuda, device_index: «1|0»}\nmicrophone: {device_index: 1}\n",
    "nested_key.yaml": "gpu:\n  id: «3|0»\n  memory: 3\n",
    "job.yaml": 'command: [python, a.py, --gpu-id, "«3|0»"]\nscript: |\n  run --device cuda:«3|0»\ncmd: >\n  run --gpu-id\n  «3|0»\n',
    "train.json": """\
{ // "gpu_ids": [7]
  "gpu_ids": [«2, 3|0»], /* was 4 */
  "n_gpu": 2, "url": "http://x/gpu_id=3",
  "model": {"map_location": "cuda:«2|0»", "cuda_device": «2|0»,},
  "pipeline": "v4l2src device=1 ! nvinfer gpu-id=«2|0» ! fakesink"
}""",
    "ollama.json": '{"options": {"num_gpu": 33, "main_gpu": «1|0»}}',
    "onnx.json": '{"providers": [["CUDAExecutionProvider", {"device_id": «1|0»}]], "user": {"device_id": 4711}}',
    "device_map.json": '{"device_map": {"": «1|0», "lm.head": "cuda:«1|0»", "rest": "cpu"}}',
    "run.toml": '''\
device = "cuda:«1|0»" # device = "cuda:2"
started = 2024-01-01 10:00:00
note = """
gpu_id = 0
"""
[[stage]]
train.gpu_ids = [
  «1,
  2|0»,
]
xgb = { device = 'gpu:«1|0»', nthread = 2 }
''',
    "app.ini": "; gpu_id = 9\n[model]\ngpu_id: «1|0»\nskip-warmup\ngpu_ids = «1;2|0»;\nlayers =\n  2\n  3\n",
    ".env": 'export CUDA_VISIBLE_DEVICES="«2,3|0»"\nDEVICE=cuda:«1|0» # second\nNUM_GPUS=2\n',
    "server.properties": "engine.gpu.id=«2|0»\nengine.threads=2\n",
    "tracker.yml": "# licence\n%YAML:1.0\nBase:\n  gpu-id: «1|0»\n",
    "settings": "model:\n  device: cuda:«2|0»\n",
    "pipeline.txt": "gst-launch-1.0 v4l2src device=2 ! \\\n  nvvideoconvert gpu-id=«2|0» ! fakesink\n",
    "run.sh": """\
#!/bin/bash
# python a.py --gpu-id 5
echo "starting on cuda:3"
cat > /tmp/pgie.txt <<EOF
[property]
gpu-id=«3|0»
EOF
ARGS=(--gpu-id «3|0» --batch 3)
exec python a.py "${ARGS[@]}" 2>&1
""",
}

# Never an index, whatever the number of GPUs, and not worth a warning either.
LOOKALIKES = {
    "counts.yaml": "gpus: 2\ndevices: 4\nnum_gpus: 2\nn_gpu: 3\ngpus_per_node: 8\ngpu_ranks: [0, 1]\nuse_gpu: 1\n",
    "amounts.json": '{"gpu_memory_utilization": 1, "batch_size_per_gpu": 4, "n_gpu_layers": 3, "max_gpu_id": 7}',
    "camera.yaml": "camera:\n  device: 1\ncameras:\n  devices: [1, 2]\naudio_device: 2\ncam2: {device_id: 3}\n",
    "camera.ini": "[source0]\ncamera-v4l2-dev-node=2\ndevice=2\n[sink0]\ndisplay-id=1\n",
    "resources.yaml": "resources:\n  limits: {nvidia.com/gpu: 2, gpu: 2}\nimage: cuda:12\ngres: gpu:2\ncuda: 11\n",
    "stays.yaml": "gpu_id: -1\ngpu_ids: ''\ndevice: cpu\ndevices: auto\ngpus: []\ncuda_device:\nmain_gpu: null\n",
    "tpu.yaml": "trainer: {accelerator: tpu, devices: [3]}\n",
    "layers.json": '{"device_map": {"0": [0, 1, 2], "1": [3, 4, 5]}}',
    "exit.sh": "CUDA_VISIBLE_DEVICES=0 solve --mg 3 || exit 3\n",
    "other.pbtxt": "scaling { gpus: 2 }\n",
    "worker.yaml": "worker:\n  cpu: 2\n  memory: 4Gi\n  gpu: 1\n",
    "line.sh": 'line_gpuid=7\nsed -n "${line_gpuid}p" params.txt\n',
    "kept_off.yaml": "exclude_gpu_ids: [3]\nignored_gpus: [2, 3]\n",
    "compose.yaml": "deploy: {resources: {reservations: {devices: [{device_ids: ['2', '3']}]}}}\n",
    "lightning_count.yaml": "trainer: {devices: '2'}\n",
    "tiles.env": "ZE_AFFINITY_MASK=0,1\n",
    "names.yaml": "engine: model_gpu1.engine\ndescription: runs on cuda:1\nname: cuda:1\n",
    "message.py": "raise ValueError('the head must be on cuda:3')\nprint('Using cuda:1')\n",
    "message.sh": 'echo "Running on cuda:3"\n',
}

SCRIPTS = [
    "python a.py --gpu-id «3|0» --batch 3 --gpu_id=«3|0» '--device=cuda:«3|0»'",
    'python a.py --gpu-ids «2 3|0» --gpu_ids="«2,3|0»" 2>&1 | tee log',
    "python a.py trainer.devices=[«2,3|0»] --trainer.devices «2,3|0,» trainer.num_nodes=2",
    "python a.py GPUS '(«2,3|0,»)' WORKERS 2",
    "CUDA_VISIBLE_DEVICES=«2,3|0» torchrun --nproc_per_node=2 a.py",
    "export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-«3|0»}; serve",
    "cd /app && env -i HIP_VISIBLE_DEVICES=«1|0» serve",
    "python a.py \\\n  --gpu-id \\\n  «3|0» # --gpu-id 4",
    'bash -lc "python a.py --gpu-ids=\\"«2,3|0»\\""',
    "kill `pgrep a | awk '{print $1}'`; run --gpu-id «3|0»; kill `pgrep b`",
    "run --gpu-ids «2,3|0 »>log",
    "serve --gpu_ids «2,3 3|0,0 0» --port 9",
    "if true; then serve cuda:«1|0»; fi",
    'serve --config \'{"gpu_id": «2|0», "gpus": 2}\'',
    'serve --config "{\\"gpu_id\\": «2|0»}"',
    "gst-launch-1.0 v4l2src device=1 ! nvvideoconvert gpu-id = «1|0» ! cudaconvert cuda-device-id=«1|0» ! fakesink",
    "ffmpeg -hwaccel cuda -hwaccel_device «1|0» -i 1 -c:v h264_nvenc -gpu:v «1|0» -threads 2 o.mp4",
    "ffmpeg -init_hw_device cuda=cu:«2|0»,primary_ctx=1 -init_hw_device cuda:«2|0» -gpu -1 -i a",
    "ffmpeg -i a -vf format=nv12,hwupload_cuda=device=«1|0»,scale_cuda=2:2 -vf hwupload_cuda=«1|0» o",
    "yolo train model=a.pt device=«2|0» epochs=2; yolo val device=«2,3|0»; yolo val device=[-1,-1]",
    "python detect.py --weights a.pt --imgsz 640 --source 1 --device «2|0»",
    "predict model=a.pt source=1 device=«1|0»",
    "trtexec --onnx=a.onnx --device=«1|0» --useDLACore=1",
    "llama-server -ngl 99 -mg «1|0» --main-gpu «1|0» -dev CUDA«1,CUDA2|0»",
    "vllm serve m --tensor-parallel-size 2 --device-ids «2,3|0» --gpu-memory-utilization 1",
    "accelerate launch --gpu_ids «2,3|0» --num_processes 2 a.py",
    "deepspeed --include localhost:«2,3|0» --num_nodes 2 a.py",
    "deepspeed -i localhost:«2,3|0» a.py -i 3",
    "vllm serve m --device-ids «3|0»; ultralytics predict device=«3|0»",
    "uv run --with x run --gpu-id «3|0»; timeout 1h su app -c 'run --gpu-id «3|0»'",
    "mpirun -n 2 bash -c 'run --gpu-id «3|0»'; app eval --gpu-ids '«2 3|0»'",
    "curl -d gpu_id=3 http://queue/jobs; wget --post-data gpu_id=3 http://queue/jobs",
    "curl -d gpu_id=«3|0» http://localhost:8000/load",
    "gcloud compute ssh a -- run --gpu-id 3; aws batch submit-job --parameters gpu_id=3",
    "A=1 timeout 5 ssh other run --gpu-id 3; ssh other sh -c 'run --gpu-id 3'",
    "ssh other <<EOF\nrun --gpu-id 3\nEOF\nrun --gpu-id «3|0»",
    'aws s3 cp "$(run --gpu-id «3|0»)" s3://results',
    "nvidia-smi -i «3|0» -l 3",
    "gmx mdrun -gpu_id «23|0» -gputasks «2233|0000»; GMX_GPU_ID=«23|0» run",
    "tritonserver --cuda-memory-pool-byte-size=«3|0»:1000000 --model-load-gpu-limit «3|0»:0.5",
    "python a.py --gpus «2,3|0» --lr 3; main -m a.gguf -mg «3|0» -devd CUDA«3|0»",
    "gpus='«2 3|0 0»'; for g in $gpus; do run $g; done",
    "gpus='«2 3|0»'; run --on $gpus",
    "train_gpu_id=«3|0»; run --device cuda:$train_gpu_id",
    "python tf.py --device /gpu:«1|0»",
    "srun --gres=gpu:2 --gpus 2 --gpus-per-node=2 a.py --use-gpu 1 --camera-device 2",
    "docker run --gpus 2 -e CUDA_VISIBLE_DEVICES=3 cuda:12; ssh other run --gpu-id 3",
]


def before(sample):
    return re.sub(r"«(.*?)\|(.*?)»", r"\1", sample, flags=re.DOTALL)


def after(sample):
    return re.sub(r"«(.*?)\|(.*?)»", r"\2", sample, flags=re.DOTALL)
