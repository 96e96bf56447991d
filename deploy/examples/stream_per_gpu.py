#!/usr/bin/env python3
"""Starts one Pod for each video stream, as GPUs come free. Needs only `pip install kubernetes`.

python stream_per_gpu.py --namespace video --image example.com/analyse:1 rtsp://cam-1 rtsp://cam-2
"""

import argparse
import hashlib
import sys
import time

from kubernetes import client, config
from urllib3.exceptions import HTTPError

GPU = "nvidia.com/gpu"


def gpus_of(pod: client.V1Pod) -> int:
    """As the scheduler counts: an init container's GPUs come back, and a sidecar's do not."""
    starting = [(each, each.restart_policy == "Always") for each in pod.spec.init_containers or ()]
    running = most = 0
    for container, stays in [*starting, *((each, True) for each in pod.spec.containers)]:
        asked = int((container.resources.limits or {}).get(GPU, 0))
        most = max(most, running + asked)
        running += asked if stays else 0
    return most


def free_gpus(api: client.CoreV1Api) -> int:
    free = {
        node.metadata.name: int((node.status.allocatable or {}).get(GPU, 0))
        for node in api.list_node(field_selector="spec.unschedulable=false").items
        # gpu-warden tolerates the standard GPU taint for us. Any other keeps our Pods off.
        if all(taint.key == GPU or taint.effect == "PreferNoSchedule" for taint in node.spec.taints or ())
    }
    promised = 0
    active = "status.phase!=Succeeded,status.phase!=Failed"
    for pod in api.list_pod_for_all_namespaces(field_selector=active).items:
        if pod.spec.node_name in free:
            free[pod.spec.node_name] -= gpus_of(pod)
        elif not pod.spec.node_name and (pod.metadata.labels or {}).get("app") == "stream":
            promised += 1  # one of ours that the scheduler has yet to place
    return sum(max(count, 0) for count in free.values()) - promised


def stream_pod(url: str, image: str) -> dict:
    """The name follows from the URL, so a second run starts no stream twice."""
    name = f"stream-{hashlib.sha256(url.encode()).hexdigest()[:10]}"
    # No privileged, runtime class, selector or GPU number: the container's one GPU is always GPU 0.
    container = {"name": "stream", "image": image, "args": [url], "resources": {"limits": {GPU: "1"}}}
    return {
        "metadata": {"name": name, "labels": {"app": "stream"}},
        "spec": {"restartPolicy": "OnFailure", "containers": [container]},
    }


def start_streams(api: client.CoreV1Api, args: argparse.Namespace) -> None:
    existing = {pod.metadata.name for pod in api.list_namespaced_pod(args.namespace).items}
    for url in dict.fromkeys(args.urls):
        pod = stream_pod(url, args.image)
        if pod["metadata"]["name"] in existing:
            continue
        if free_gpus(api) < 1:
            print(f"no GPU is free for {url}; waiting", flush=True)
            while free_gpus(api) < 1:
                time.sleep(args.poll)
        api.create_namespaced_pod(args.namespace, pod)
        print(f"started {pod['metadata']['name']} for {url}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("urls", metavar="URL", nargs="+")
    parser.add_argument("--image", required=True, help="gets the URL as its argument")
    parser.add_argument("--namespace", default="default")
    parser.add_argument("--poll", type=float, default=5, help="seconds between looks for a free GPU")
    args = parser.parse_args()
    try:
        settings = client.Configuration()
        config.load_config(client_configuration=settings)
        # Python 3.13 would refuse MicroK8s's CA, which has no keyUsage. The CA is still verified.
        settings.disable_strict_ssl_verification = True
        start_streams(client.CoreV1Api(client.ApiClient(settings)), args)
    except config.ConfigException as error:
        sys.exit(f"no cluster: {error}; set KUBECONFIG")
    except client.ApiException as error:
        sys.exit(f"the API server refused: {error.body}")
    except HTTPError as error:
        sys.exit(f"no answer from the API server: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
