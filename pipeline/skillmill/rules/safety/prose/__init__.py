"""What prose tells an agent to do, as a trained model reads it."""
