"""From what the user typed to the stages that must run."""
