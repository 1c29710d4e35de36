"""What an experiment asks for: settings, the plan of cells, and users' own code."""
