"""Names that the API takes in place of the application's own, on the way there and on the way back."""
