"""A reader for each file format. `cocycle.data.readers` chooses among them."""
