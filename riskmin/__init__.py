"""What a person types: the `riskmin` command."""
