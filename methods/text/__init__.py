"""Text rewriting for the augmentation methods. Imported only when rows are generated, as it needs nlpaug or NLTK."""
