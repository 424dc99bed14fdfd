"""What images and objects are sliced by: sizes, overlap, and the labels' own properties."""
