"""What the compiled samplers share: numba set-up, vector operations and threads."""
