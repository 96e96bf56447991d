"""What the commands other than the two daemons do."""
