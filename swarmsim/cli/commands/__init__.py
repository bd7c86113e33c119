"""One module per command, each with a function of the module's name.

All are imported for `--help`, so they import plotting and training code inside that function.
To refuse bad input, raise ValueError.
"""
