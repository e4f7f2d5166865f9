"""The rows behind each figure, worked out from the views. Charts only draw them."""
