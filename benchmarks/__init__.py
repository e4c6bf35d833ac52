"""Measurements. docs/benchmarks.md gives the method, and results/ the figures."""
