"""`doctor`: the health of the GPU nodes and of the installed webhook, and a test of isolation."""
