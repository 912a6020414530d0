"""What runs, approvals, assumptions and notes say of the merged tree, and what is owed."""
