"""The model: posts, state, algorithms, metrics, the engine and its store."""
