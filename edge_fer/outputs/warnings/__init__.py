"""Warnings in the cab: when to give one, and the sound, buzzer and command that give it."""
