"""Several models on the same splits, and the search for their options."""
