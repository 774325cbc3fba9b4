"""The state of the eyes and the mouth, from two small int8 networks that run on every frame."""
