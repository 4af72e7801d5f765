"""One model over several splits, beside its baselines."""
