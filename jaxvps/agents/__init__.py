"""Agents that learn a task, with or without options."""
