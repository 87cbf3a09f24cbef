"""What drives a saved model: Shapley values, dependence, related features, and its formula."""
