"""The functions and classes that `conceptviews` exports."""
