"""Answers from a trained model. Nothing here loads training code."""

from engine.predict.predictor import Predictor

__all__ = ["Predictor"]
