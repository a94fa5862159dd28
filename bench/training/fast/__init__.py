"""The same training with less work. It has the plain path's interface, and proves itself against it."""
