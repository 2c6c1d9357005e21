"""The same models in PyMC: an independent check, and the home of priors that only PyMC knows."""
