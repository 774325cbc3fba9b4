"""MQTT: the connection to a broker, and the output that publishes to it."""
