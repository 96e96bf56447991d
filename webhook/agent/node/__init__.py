"""What one machine says of its GPUs: NVIDIA's driver, the kubelet and /proc."""
