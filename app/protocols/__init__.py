"""Other servers' prediction protocols, as thin adapters on the one prediction service."""
