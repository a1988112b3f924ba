"""Holland's classifier system with a message list and the bucket brigade, and its variants."""
