"""From a table and a formula to float arrays and group codes."""
