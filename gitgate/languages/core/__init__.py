"""What the languages share: facts, nodes, parsing within limits, and the parts of a linker."""
