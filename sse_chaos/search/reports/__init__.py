"""What a search says, to people and to programs."""
