"""A Pod as the rules read it, and what they say about it."""
