"""Running a dataset through the engine in this process, and all that is made of the result."""
