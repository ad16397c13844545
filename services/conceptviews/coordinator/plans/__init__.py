"""Which steps each job takes."""
