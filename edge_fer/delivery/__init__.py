"""Where records go: the SQLite store, which is also the outbox, and the MQTT broker."""
