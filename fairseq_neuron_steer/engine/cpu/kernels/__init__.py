"""Loops that numba compiles. Only the compiling process imports them, so a run never waits for numba.

A kernel takes its thread's `rank` in a team of `size`, the number of `rows`, and raw pointers that a `Program`
keeps alive. Each row's result is the same bit for bit, whatever the other rows and the size of the team.
"""
