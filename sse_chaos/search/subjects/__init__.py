"""What a search runs its cases against."""
