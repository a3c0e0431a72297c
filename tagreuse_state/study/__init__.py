"""The study of tag reuse: its observations and its fits."""

FACTORS = "frequency", "recency", "context"
