"""Events, and the JSON records in which they are printed, stored and published."""
