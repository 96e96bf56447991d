"""Patched private copies of config files: the plan made at admission, and the init step that follows it."""
