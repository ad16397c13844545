"""What passes between services. The messages of one service are in its own `job/`."""
