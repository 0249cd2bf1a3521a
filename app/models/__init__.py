"""Training models, and keeping their versions and aliases."""
