# A Deployment asks for 16 GPUs, and its author hears of it before any Pod exists
apiVersion: apps/v1
kind: Deployment
metadata:
  name: renderer
spec:
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: renderer
  template:
    metadata:
      labels:
        app: renderer
    spec:
      containers:
        - name: renderer
          image: registry.example/renderer:1
          resources:
            limits:
              nvidia.com/gpu: 16
