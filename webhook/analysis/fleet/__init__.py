"""The cluster's nodes and classes, reduced to what placement reads."""
