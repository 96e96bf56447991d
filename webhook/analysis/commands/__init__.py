"""What a container runs, and what GPU apps do with their arguments and variables.

`command_lines` is the way in from a container. `programs` makes the model, from the words that `shell`
cuts, the values that `variables` gives them, and what `catalog` knows of each name.
"""
