"""Lines, tables, whole-or-nothing writing, and errors."""
