"""The statistics that the audit, diff, repair and the ranking of models share."""
