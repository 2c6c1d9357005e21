"""Gibbs sampling for the horseshoe, whose geometry makes Hamiltonian trajectories diverge."""
