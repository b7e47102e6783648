"""What the default model makes of real readings: slips, limits, penalties and plate effects."""
