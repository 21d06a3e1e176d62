"""The guard in front of a running agent: sessions, their recordings, and the in-process wrapper."""
