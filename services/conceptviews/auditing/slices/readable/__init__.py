"""The exhaustive search for slices on conditions that a person can read."""
