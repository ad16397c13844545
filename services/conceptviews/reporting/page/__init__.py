"""The frame of an analysis's report: it puts the sections and their findings in order."""
