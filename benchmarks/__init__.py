"""Namu beside its peers. docs/benchmarks.md gives the commands and the current figures."""
