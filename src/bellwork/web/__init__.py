"""The page that `bellwork serve` opens, and the server behind it."""
