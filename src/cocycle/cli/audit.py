"""The commands on holonomy."""
