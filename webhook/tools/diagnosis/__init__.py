"""What `explain` and `doctor` share: known errors, and the first broken link of a node's GPU stack."""
