"""The pages. They call services and hold no rules of their own."""
