"""Files that are copied onto a verifier's `PYTHONPATH` and run in the user's environment.

They use the standard library only, and syntax that Python 3.8 accepts.
"""
