"""Whether a Pod fits a node, and what to change if it does not."""
