"""Mirrors results folders into MLflow, from a process of its own."""
