# A model server is told to use two GPUs, and asks for one
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: chat
  template:
    metadata:
      labels:
        app: chat
    spec:
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.10.0
          args: [--model, /models/chat, --tensor-parallel-size, "2"]
          resources:
            limits:
              nvidia.com/gpu: 1
