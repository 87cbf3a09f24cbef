"""What the evidence supports: ties, tests and verdicts."""
