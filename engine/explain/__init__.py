"""Reading a model: its nodes, rules and importances, and why it answers a row as it does."""
