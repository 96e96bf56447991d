"""What runs now and why a workload does not: `explain` and `capacity`."""
