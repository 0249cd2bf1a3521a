"""What a model has learnt, and why."""
