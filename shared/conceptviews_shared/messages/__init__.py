"""Everything that passes between processes, as Pydantic models."""
