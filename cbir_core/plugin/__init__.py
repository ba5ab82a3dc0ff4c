"""Plugin base classes, their parameters, the registry and scheme specs."""
