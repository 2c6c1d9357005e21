"""Families, links and terms, and the specification of one model from them."""
