"""How faithful a view is to its model, and how models differ."""
