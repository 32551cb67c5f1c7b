"""Verdicts from a case, what was observed under it, and what was observed with no faults.

Most judges are plain functions. A hunted test's also learn from its runs, and watch its page.
"""
