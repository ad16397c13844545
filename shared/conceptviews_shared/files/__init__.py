"""Text, tables and archives as users save them."""
