"""One module for each label format.

Each has a `Reader`, which a row of `LABEL_FORMATS` names. A benchmark's also has
`read_labels(path, faults)`, which reads labels without their images for scoring.
"""
