"""One family a file. A rule is a small pure function with a stable id."""
