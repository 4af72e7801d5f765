"""The command that runs the TDL Challenge."""
