"""Whole studies, and forecasts from the run folders that they leave."""
