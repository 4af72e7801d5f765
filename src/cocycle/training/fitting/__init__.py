"""One network on one split: its batches, the one loop, checkpoints, and processes that share the work."""
