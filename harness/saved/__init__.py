"""Saved models: their file, and safe predictions for new rows."""
