"""The file writer, for the modules that import it from here."""

from webhook.model.text.atomic import write_atomically

__all__ = ["write_atomically"]
