"""What more than one service needs. Not a public API."""
