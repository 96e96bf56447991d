"""GPU indices in env, command lines and config files count from 0, as the container's GPUs do."""
