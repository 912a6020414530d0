"""The claims on record: filing, trusting, revoking, sharing, pruning and auditing them."""
