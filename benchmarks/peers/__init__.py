"""The alternatives to the generated C, each written as its careful user would."""
