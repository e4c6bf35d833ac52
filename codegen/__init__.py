"""From a floating-point policy to checked fixed-point C."""
