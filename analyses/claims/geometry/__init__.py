"""The claims on the geometry."""
