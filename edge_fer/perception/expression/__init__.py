"""From a face to its expression.

A voter is a small network that judges one crop of the face. A bundle is a folder of voters.
"""
