"""Binary cellular automata in one and two dimensions."""
