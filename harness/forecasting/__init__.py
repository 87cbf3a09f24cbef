"""Scenarios, intervals and saved models."""
