"""The vehicle's speed, from gpsd, an OBD-II adapter, a command or a CSV. Never its position."""
