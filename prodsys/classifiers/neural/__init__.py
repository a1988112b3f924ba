"""Rules as hidden units, and neural networks as conditions."""
