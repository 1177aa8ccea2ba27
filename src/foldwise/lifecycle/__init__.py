"""A run after training: testing, retraining, promotion and history."""
