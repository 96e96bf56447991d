"""Slips of the keyboard and the clipboard."""
