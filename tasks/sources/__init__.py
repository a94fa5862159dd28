"""Where a set's files come from: folders, downloads and generators."""
