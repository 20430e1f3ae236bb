"""What a fitted model does: its terms, each row's reasons, effects and prediction intervals."""
