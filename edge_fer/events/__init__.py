"""What happened, and the record of it that is shown, stored and published."""
