"""What papers published, and our figures beside theirs."""
