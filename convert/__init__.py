"""What fills `edge_fer/models/`: the build hook and the recipe for the shipped bundle."""
