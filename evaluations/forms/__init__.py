"""What the pages let people type."""
