"""Running the stage graph, on Ray or in this process."""
