# A privileged stream would see every GPU on its node
apiVersion: v1
kind: Pod
metadata:
  name: lobby-camera
spec:
  containers:
    - name: stream
      image: registry.example/stream:1
      args: [--device, "cuda:1"]
      securityContext:
        privileged: true
      resources:
        limits:
          nvidia.com/gpu: 1
