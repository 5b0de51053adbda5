"""The latency job: what to send and when, and the sender that times it."""
