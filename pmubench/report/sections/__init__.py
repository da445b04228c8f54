"""The parts of a report. Each adds its text, tables and figures to a `Document`."""
