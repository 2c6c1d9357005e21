"""Families, and the description of one model: arrays and scaled priors."""
