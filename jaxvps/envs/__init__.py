"""Environments: finite MDPs, logs, JAX environments and adapters for other libraries."""
