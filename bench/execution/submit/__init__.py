"""Hand a request to a cluster as a job."""
