"""Stages on Ray's workers, on this machine or on a cluster."""
