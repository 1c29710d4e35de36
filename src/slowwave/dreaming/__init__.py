"""Class statistics, and dreams drawn from them."""
