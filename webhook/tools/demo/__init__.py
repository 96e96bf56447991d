"""A throwaway real control plane on loopback, with simulated GPU nodes, for `demo` and the tests."""
