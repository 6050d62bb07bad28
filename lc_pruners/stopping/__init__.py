"""The stopping rule and its view of a study. It knows no framework."""
