"""What can be worked out from Pods and nodes, with no I/O."""
