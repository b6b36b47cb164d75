"""Writing and importing a lab's files."""
