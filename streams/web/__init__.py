"""The HTTP API and the dashboard: one set of routes over two backends, embedded and Kafka."""
