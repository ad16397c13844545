"""What the sections of a report are built from: the page, its charts and its tables."""
