"""What the app in a container expects of its GPUs."""
