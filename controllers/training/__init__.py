"""Finding a policy for a task."""
