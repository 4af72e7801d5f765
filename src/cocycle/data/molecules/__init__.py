"""Molecules, through RDKit."""
