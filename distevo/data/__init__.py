"""Tables, their spellings and limits, feature filters, and the inputs of a network."""
