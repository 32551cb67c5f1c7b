"""Plain functions of a case, what was observed under it, and what was observed with no faults."""
