"""The figures, by subject. Each function returns none where its results are absent."""
