"""What `edge-fer bench` measures. docs/speed.md describes the method."""
