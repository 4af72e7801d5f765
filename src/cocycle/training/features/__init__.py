"""From a data set's columns, structure and training labels to the features that a network reads."""
