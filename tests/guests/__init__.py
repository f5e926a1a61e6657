"""Runs tests in emulated machines, for kernels, settings and counters that the host lacks."""
