"""The report's section on triggers."""
