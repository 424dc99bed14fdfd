"""What images and objects are sliced by: sizes, overlap, the labels' own properties, pixels and expressions."""
