"""First-order rules, which transfer between worlds with different numbers of objects."""
