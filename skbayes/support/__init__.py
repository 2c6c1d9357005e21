"""Plumbing shared by every layer: types, limits, threads, progress and messages."""
