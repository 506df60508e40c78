"""Polygons, windows, masks and suppression, in NumPy. Points are (x, y), with y down."""
