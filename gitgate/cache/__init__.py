"""Trees as snapshots, whose facts and links are worked out once and kept on disk."""
