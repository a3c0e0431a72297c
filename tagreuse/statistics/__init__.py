"""Intervals and tests, by resampling users."""
