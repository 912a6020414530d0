"""Pure decisions: from the changes of two sides to findings and a verdict."""
