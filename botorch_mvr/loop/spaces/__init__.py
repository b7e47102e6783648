"""Where candidates come from: a pool, or factors that are searched."""
