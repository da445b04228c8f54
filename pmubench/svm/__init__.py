"""Support vector machines: arrays in, numbers out. Its modules load numba, so import them late."""
