"""Tables, transactions, encryption and migrations."""
