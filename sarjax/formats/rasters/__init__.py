"""Files of pixels, through GDAL and HDF5: opening them safely, their bands, and limits."""
