"""Files that run inside the user's Python or Node.js, and report what the tests did.

They use the standard library only, and syntax that Python 3.8 accepts.
"""
