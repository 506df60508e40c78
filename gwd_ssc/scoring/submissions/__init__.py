"""The files that each benchmark takes: what they can hold, and how to write and read them."""
