"""Search spaces, the tuner contract, Optuna's samplers and the metaheuristics."""
