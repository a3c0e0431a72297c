"""The state that all algorithms share, and the kernels that change and read it."""
