"""Small services that know nothing of bandits."""
