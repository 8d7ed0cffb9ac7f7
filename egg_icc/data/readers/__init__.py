"""Users' files, in one pass: `sources` decodes and parses, `roles` and `attributes` type, and `vectors` encodes."""
