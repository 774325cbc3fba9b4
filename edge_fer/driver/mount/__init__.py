"""Checks how the camera is mounted, for the preview and `doctor`.

`measure` takes figures from one frame, with `search` for what the monitor does not look for.
`faults` compares them with the limits, `verdict` debounces the faults over time, and `advice` puts
them in words. `check` joins the four.
"""
