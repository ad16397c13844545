"""The artifact store: a folder, or S3."""
