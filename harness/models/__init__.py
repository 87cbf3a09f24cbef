"""The adapter contract, and one file per family of models."""
