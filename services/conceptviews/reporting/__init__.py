"""Results become one HTML file."""
