"""The comparison's baselines that need more than a constructor call."""
