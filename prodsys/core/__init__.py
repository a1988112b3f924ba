"""What every kind of production system shares: rules, steps, notation, randomness and kernels."""
