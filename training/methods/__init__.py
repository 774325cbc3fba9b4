"""The three methods. Each says what its voters see, what they are, and how to vary their input."""
