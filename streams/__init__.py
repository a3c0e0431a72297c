"""The Faust app: topics, agents and web routes."""
