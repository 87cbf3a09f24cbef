"""What the evidence supports, as typed findings. `outputs/verdicts/` puts them into words."""
