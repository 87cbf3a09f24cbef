"""Search spaces, the tuner contract, the built-in optimisers, and adapters for others."""
