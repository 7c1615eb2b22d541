"""Whether a translation kept its meaning, and has the attributes that were asked for."""
