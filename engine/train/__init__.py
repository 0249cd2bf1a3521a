"""Growing trees, and fitting the logistic baseline.

docs/architecture.md walks through the stages of a step, each of which is a module here.
"""
