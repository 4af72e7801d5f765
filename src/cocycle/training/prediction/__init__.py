"""A trained model: predicting with it, and keeping it and its predictions in files."""
