"""From a file or a DataFrame to one tidy, typed table."""
