"""From the priors that a user gives, or the defaults, to priors scaled by the training rows."""
