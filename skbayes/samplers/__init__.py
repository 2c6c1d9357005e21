"""From the description of a model to draws and diagnostics."""
