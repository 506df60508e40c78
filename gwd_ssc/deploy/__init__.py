"""Trained networks outside a training run: the PyTorch backend, testing and export."""
