"""A streaming simulator and recommender for social tagging."""
