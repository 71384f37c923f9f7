"""Environments from files and from other libraries."""
