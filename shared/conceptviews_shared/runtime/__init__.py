"""Settings, and what runs a step."""
