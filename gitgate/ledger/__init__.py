"""The claims on record: filing, trusting, sharing and pruning them."""
