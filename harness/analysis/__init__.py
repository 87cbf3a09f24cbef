"""What the evidence supports, as typed findings. `outputs/verdicts.py` puts them into words."""
