# A Deployment requests a GPU and sets no limit
apiVersion: apps/v1
kind: Deployment
metadata:
  name: captions
spec:
  selector:
    matchLabels:
      app: captions
  template:
    metadata:
      labels:
        app: captions
    spec:
      containers:
        - name: server
          image: registry.example/captions:1
          resources:
            requests:
              nvidia.com/gpu: 1
