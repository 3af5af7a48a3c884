"""Charts: what they show (`plots`, light to import), and how matplotlib draws them."""
