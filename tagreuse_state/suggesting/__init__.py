"""Suggestions for people: completion, privacy thresholds, spellings and reasons."""
