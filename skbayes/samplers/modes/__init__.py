"""The search for the modes of a posterior, and for default priors that overrule the data."""
