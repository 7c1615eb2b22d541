"""Rules that change a translation where the English cannot show what is wanted: its address, or a person's gender."""
