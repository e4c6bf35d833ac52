"""Controllers from other tools. No reader here runs code from a file."""
