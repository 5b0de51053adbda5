"""The sample search service and its data."""
