"""One module for each figure or table: python -m experiments.NAME."""
