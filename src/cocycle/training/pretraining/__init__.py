"""Training without labels on several data sets, and using the network that results."""
