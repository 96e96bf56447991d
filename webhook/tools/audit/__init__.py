"""The rules applied to what already runs in a cluster."""
