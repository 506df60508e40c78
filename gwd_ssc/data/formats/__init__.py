"""One module for each label format.

Each has `load(root, split, faults)`, which reads a split with its images, and `LAYOUT`, which
tells the user what `root` should hold. A benchmark's also has `read_labels(path, faults)`.
"""
