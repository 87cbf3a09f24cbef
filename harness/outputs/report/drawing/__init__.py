"""Chart primitives that write SVG. They know nothing of results."""
