"""A reader for each file format. `cocycle.data.sources` chooses among them."""
