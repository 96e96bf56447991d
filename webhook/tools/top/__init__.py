"""Who holds which GPUs: the rows of `top`, and the report that an agent keeps on its Node."""
