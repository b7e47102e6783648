"""Where candidates come from: typed factors, a listed pool or a searched region, and numbers."""
