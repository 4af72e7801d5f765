"""Gradient-boosted trees, for any task on any domain."""
