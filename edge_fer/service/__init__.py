"""The service around the frame loop: settings, ids and wall time, health, and the watchdog."""
