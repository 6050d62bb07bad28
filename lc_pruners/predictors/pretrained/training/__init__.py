"""What only trains the default predictor. No forecast imports it."""
