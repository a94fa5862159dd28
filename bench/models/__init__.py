"""An encoder with a method's heads, and the batches that it reads."""
