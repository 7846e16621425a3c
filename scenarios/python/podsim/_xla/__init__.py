"""The child process in which XLA partitions a module. Only it imports the internals of JAX."""
