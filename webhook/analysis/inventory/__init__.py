"""What is a GPU, and who holds which."""
