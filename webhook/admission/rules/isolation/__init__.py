"""What lets a container reach a GPU that it was not granted."""
