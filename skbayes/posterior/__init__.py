"""From draws to predictive distributions, summaries and ArviZ."""
