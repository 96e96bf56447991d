# A DeepStream config names GPU 1, but a container's only GPU is always 0
apiVersion: v1
kind: ConfigMap
metadata:
  name: detector
data:
  detector.txt: |
    [property]
    gpu-id=1
    model-engine-file=people_b1_gpu1_fp16.engine
---
apiVersion: v1
kind: Pod
metadata:
  name: garage-camera
spec:
  containers:
    - name: deepstream
      image: registry.example/deepstream:1
      volumeMounts:
        - name: config
          mountPath: /etc/deepstream
      resources:
        limits:
          nvidia.com/gpu: 1
  volumes:
    - name: config
      configMap:
        name: detector
