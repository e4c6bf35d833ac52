"""Policies in floating point, and their file."""

from controllers.policies.models import Chebyshev, Layer, Linear, Mlp, Table
from controllers.policies.policy import Policy, bundled_names, load
from controllers.policies.signals import Floats, Input, Output, Sensor, Source, ends, normalise

__all__ = [
    "Chebyshev",
    "Floats",
    "Input",
    "Layer",
    "Linear",
    "Mlp",
    "Output",
    "Policy",
    "Sensor",
    "Source",
    "Table",
    "bundled_names",
    "ends",
    "load",
    "normalise",
]
