"""Running conceptviews as services. Not part of the installed package."""
