"""Pictures, drawn with Matplotlib and without pyplot."""
