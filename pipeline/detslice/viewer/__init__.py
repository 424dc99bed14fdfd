"""`detslice view`: the page of every stored night, served live. It only ever reads the results folder."""
