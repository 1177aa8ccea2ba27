"""k-means clusters, and whether they are real."""
