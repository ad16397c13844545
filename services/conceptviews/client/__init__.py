"""The caller's side of a job: staging its inputs, running it, and saving its files."""
