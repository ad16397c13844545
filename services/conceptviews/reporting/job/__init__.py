"""How reporting takes part in a job: its messages, steps and plan."""
