"""Who holds which GPUs: the rows and tables of `top`."""
