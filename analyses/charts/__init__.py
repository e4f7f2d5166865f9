"""What the figures share: their declaration, their look, and the common kinds of chart."""
