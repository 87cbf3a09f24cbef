"""From a file to a Dataset: reading, roles, checks and the built-in catalogue."""
