"""Independence Metropolis, which scores its proposals in bulk and compiles nothing."""
