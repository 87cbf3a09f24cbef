"""Results as files, console text, a report and MLflow runs."""
