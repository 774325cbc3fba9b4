"""From readings over time to events. All of it is handed timestamps, and touches no clock."""
