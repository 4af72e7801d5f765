"""Data sets that have a name, downloaded or generated, and their cache."""
