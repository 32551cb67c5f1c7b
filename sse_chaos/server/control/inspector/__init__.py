"""The inspector: a page of static files that works through the control API alone."""
