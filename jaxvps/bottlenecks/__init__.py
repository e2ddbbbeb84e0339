"""Value Power Strength, exact, online and deep, and the centralities beside it."""
