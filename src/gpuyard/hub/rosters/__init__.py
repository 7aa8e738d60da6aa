"""Class lists, as learning platforms and spreadsheets export them."""
