"""All guessing about files: their format, what their columns and fields mean, and what an unknown one is.

A guess is made only where neither the user nor the dataset has said. Where two guesses fit, it raises an error that
names the setting which decides.
"""
