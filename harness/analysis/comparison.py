"""What one comparison of models found."""

from harness.analysis.verdict import judge as compare

__all__ = ["compare"]
