"""Gradient boosting: the split engine on ranks merged into bins, with gradient sums as the tally."""
