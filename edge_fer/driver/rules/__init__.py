"""The alert rules. To add one, write a class like `base.Rule` in a new file, and list it here."""

from edge_fer.driver.rules import closed_eyes, distraction, drowsiness, looking_away, yawn
from edge_fer.driver.rules.base import Rule

RULES: list[type[Rule]] = [
    yawn.Yawn,
    closed_eyes.ClosedEyes,
    looking_away.LookingAway,
    distraction.Distraction,
    drowsiness.Drowsiness,
]
