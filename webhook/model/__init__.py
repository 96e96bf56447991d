"""GPUs, Pods, the policy, and text with line numbers."""
