"""What a rule is: its selectors, counts and draws, and the plans that faults edit."""
