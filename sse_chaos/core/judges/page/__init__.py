"""Judges a page after a fault, by what the same page did with none.

A false accusation is worse than a miss, so whatever is new on the page counts in its favour.
"""
