"""A labelling project: active learning with a person in the loop."""
