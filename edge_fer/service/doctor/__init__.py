"""Checks an installation, part by part. Every failure comes with its fix."""
