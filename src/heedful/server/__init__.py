"""The guard as a service: an API for agents, a page for approvers, and a webhook."""
