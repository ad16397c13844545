"""What neurons stand for, and why classes are confused."""
