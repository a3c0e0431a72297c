"""A Faust worker: the stages that own its partitions, and its side of the HTTP API."""
