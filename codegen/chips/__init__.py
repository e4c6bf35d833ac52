"""The cores: their kernels, compilers and emulators."""
