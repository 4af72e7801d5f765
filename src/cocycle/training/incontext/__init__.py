"""The in-context model on users' data, and its pretraining."""
