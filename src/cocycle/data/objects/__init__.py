"""Readers for the objects of other Python libraries."""
