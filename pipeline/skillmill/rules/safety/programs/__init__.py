"""What programs do, found by following data through their syntax trees."""
