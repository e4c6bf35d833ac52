"""Policies in floating point, and their file."""

from controllers.policies.models import Chebyshev, Floats, Linear
from controllers.policies.policy import Policy, bundled_names, load
from controllers.policies.signals import Input, Output, Sensor, Source

__all__ = [
    "Chebyshev",
    "Floats",
    "Input",
    "Linear",
    "Output",
    "Policy",
    "Sensor",
    "Source",
    "bundled_names",
    "load",
]
