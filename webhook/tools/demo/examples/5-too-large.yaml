# A job asks for more GPUs than any node has
apiVersion: v1
kind: Pod
metadata:
  name: training
spec:
  restartPolicy: Never
  containers:
    - name: trainer
      image: registry.example/trainer:1
      resources:
        limits:
          nvidia.com/gpu: 4
