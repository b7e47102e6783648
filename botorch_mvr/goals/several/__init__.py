"""Several goals, values to come close to, and limits, by one rule: the least Σ (gap / σ)²."""
