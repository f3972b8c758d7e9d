"""Plans a study's runs, executes them in worker processes, and stores their records."""
