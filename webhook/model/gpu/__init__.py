"""Resource names, quantities and MIG profiles: what a container was granted."""
