"""Metrics, their uncertainty, and backtests."""
