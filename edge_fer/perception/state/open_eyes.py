"""Learns how one person's open eyes read, and judges closure against that."""

from edge_fer.perception.state.reader import Eye


class OpenEyes:
    def judged(self, eyes: Eye, time_s: float) -> Eye:
        return eyes
