"""The synthetic tasks that the in-context model is pretrained on. It sees no real data."""
