"""Predictions and evaluation, from models held in memory."""
