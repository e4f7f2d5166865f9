"""What a model answers, and how edits of its states move those answers."""
