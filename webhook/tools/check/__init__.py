"""Manifests in files: finding them, reading them, and reporting on them."""
