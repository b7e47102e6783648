"""The proved mode: S-BPE under stated assumptions."""
