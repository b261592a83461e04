"""The simulation of error rates, and the reruns of two published studies."""
