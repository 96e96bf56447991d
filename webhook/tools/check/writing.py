"""The YAML writer, under the name by which `check` imports it."""

from webhook.model.text.writing import as_yaml

__all__ = ["as_yaml"]
