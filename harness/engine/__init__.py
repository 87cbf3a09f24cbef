"""Evaluates models over their folds in worker processes, and gathers the results."""
