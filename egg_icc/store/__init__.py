"""What we keep on disk: atomic files, their formats, locks, the cache, and the claim on a run's folder."""
