"""What producers, watchers and the worker agree on: settings, topics and records."""
