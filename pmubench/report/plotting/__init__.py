"""Charts and maps, drawn in matplotlib."""
