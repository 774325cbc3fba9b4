"""Reads the expression of a face.

A voter is a small network that judges one crop of the face. A bundle is a folder of voters, with a
manifest that describes them.
"""
