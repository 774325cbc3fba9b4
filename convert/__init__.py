"""The scripts that make the files in `edge_fer/models/`, and those that measure them."""
