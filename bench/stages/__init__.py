"""The kinds of stage. Each has a file, whose `run` turns a job into a result to store."""
