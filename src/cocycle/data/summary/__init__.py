"""What can be said of a data set before any training."""
