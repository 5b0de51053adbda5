"""The use cases, one to a file. Only this package writes to the database."""
