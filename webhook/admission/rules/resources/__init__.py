"""GPU resources that are misspelt, invalid or out of reach."""
