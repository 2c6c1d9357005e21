"""Evidence too heavy for the tests. Run each module with ``python -m benchmarks.<name>``."""
