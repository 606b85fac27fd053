"""Notifications, by way of a durable outbox."""
