"""Finds the GPU indices in configs, variables and command lines, and makes them logical.

A format turns text into fields, `roles` says which of them name a GPU, `mapping` picks the new
indices and `splice` writes them. Nothing here reads a file or knows what a Pod is.
"""
