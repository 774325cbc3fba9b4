"""Where events go: the console, the MQTT broker, and warnings in the cab."""
