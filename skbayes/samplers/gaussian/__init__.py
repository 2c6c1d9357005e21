"""Samplers for normal outcomes, in which the coefficients and effects integrate out."""
