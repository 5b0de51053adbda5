"""An online test: its plan, what users did, and the verdict."""
