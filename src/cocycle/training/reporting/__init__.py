"""The report of an experiment or a comparison."""
