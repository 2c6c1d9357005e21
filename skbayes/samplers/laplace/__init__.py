"""The Laplace approximation, which tells the samplers where to look. It is never reported."""
