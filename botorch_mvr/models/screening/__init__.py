"""The loop's default model: its warp, its scaling of inputs, its kernel, and all three as a GP."""
