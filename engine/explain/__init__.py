"""Reading a model: its nodes, importances and coefficients."""
