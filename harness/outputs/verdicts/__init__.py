"""Findings in words, with a module for each command. A verdict starts with its headline."""
