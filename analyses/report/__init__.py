"""What `analyze` leaves for people to look at: the saved figures and the report."""
