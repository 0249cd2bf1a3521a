"""The engine behind scikit-learn's conventions, without needing scikit-learn."""
