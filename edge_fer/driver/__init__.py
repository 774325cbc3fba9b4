"""From observations over time to events. It is handed timestamps, and touches no clock."""
