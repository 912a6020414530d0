"""The facts cache, the changes between trees, and the cones of those changes."""
