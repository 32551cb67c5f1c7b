"""`hunt`: runs a user's test under faults, and shrinks a failure to its cause.

With a profile, `hunt.py` tries seed after seed. With none, `sweep.py` learns the test's `streams`,
finds their `places`, plans `cases` and groups the failures by their `causes`.
"""
