"""Which nodes a GPU Pod is sent to, and whether any can run it."""
