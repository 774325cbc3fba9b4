"""From a frame to an `Observation`: the face, its eyes and mouth, and its expression."""
