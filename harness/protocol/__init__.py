"""The rules that every model is held to: folds, features, selection and metrics."""
