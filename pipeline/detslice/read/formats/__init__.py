"""One module per format. Each has `recognises(source, options)` and `read(source, options)`."""
