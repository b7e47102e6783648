"""The default mode: a learned model, and a bound that rests on its forecasts."""
