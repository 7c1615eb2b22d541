"""Checked translation: split a line, protect what the model cannot spell, judge each sentence, retry."""
