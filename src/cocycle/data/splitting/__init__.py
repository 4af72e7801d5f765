"""Which items train, validate and test, and the samples and pairs that training draws."""
