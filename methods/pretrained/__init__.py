"""Finding and loading the pretrained models that trainings and generations start from."""
