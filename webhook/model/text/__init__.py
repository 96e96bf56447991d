"""Reads YAML and JSON as people save them, and says where and why when it cannot."""
