"""From a picture to a face: detector, mesh, tracking and the pixels that the voters see.

A point in a picture is a complex number, x + iy in pixels with y down, so that a turn and a
scaling are one multiplication.
"""
