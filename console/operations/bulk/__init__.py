"""One action on a frozen list of operations, each of which is guarded on its own."""
