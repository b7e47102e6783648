"""The record of runs. It knows nothing of models, and does not import torch."""
