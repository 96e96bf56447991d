"""What GPU apps do with their command lines and variables."""
