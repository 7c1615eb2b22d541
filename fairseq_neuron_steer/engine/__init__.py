"""From requests to results. A request is a value that carries its own edits, so nothing here remembers one."""
