"""Each function draws one matplotlib figure from plain numbers, without pyplot or its settings."""
