"""What runs, approvals and assumptions say of the merged tree, and what is owed."""
