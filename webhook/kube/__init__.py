"""All Kubernetes I/O: watches, bounded reads and Events."""
