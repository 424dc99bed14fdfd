"""One module per format, each with the three functions of `detslice.read.Format`."""
