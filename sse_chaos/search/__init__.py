"""The search behind `hunt` and `check`. Its one loop is in `engine.py`:

cases -> run on a subject -> observation -> judges -> confirm -> shrink -> group -> reports
"""
