"""The baseline evolutionary algorithm of paper T: its operators, and one generation."""
