# A typo in a MIG name would leave the Pod Pending for ever
apiVersion: v1
kind: Pod
metadata:
  name: notebook
spec:
  containers:
    - name: jupyter
      image: registry.example/jupyter:1
      resources:
        limits:
          nvidia.com/mig-1g.6g: 1
