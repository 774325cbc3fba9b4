"""Where events go: the console and the MQTT broker."""
