"""Pure functions from facts and forecasts to choices."""
