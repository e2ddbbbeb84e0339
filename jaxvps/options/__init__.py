"""Option sets: their discovery, learning, selection and execution."""
