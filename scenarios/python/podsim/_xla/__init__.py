"""The child process in which XLA partitions a module."""
