"""From a face to a reading: the model bundle, its voters and the vote."""
