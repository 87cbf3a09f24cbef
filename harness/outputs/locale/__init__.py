"""One catalogue for each language. `python -m harness.outputs.locale` brings them up to date."""
