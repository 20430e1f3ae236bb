"""From files to tables, and from tables to the inputs of a network."""
